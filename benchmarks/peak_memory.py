"""Watches the memory of a process and its children."""

import time
from contextlib import suppress

import psutil


def wait_for_peak_mb(process: psutil.Popen) -> float:
    """Wait for the process to end, and return the most that it and its children held together."""
    began_s, peak_bytes = time.perf_counter(), 0
    while process.poll() is None:
        with suppress(psutil.NoSuchProcess):
            family = [process, *process.children()]
            peak_bytes = max(peak_bytes, sum(each.memory_info().rss for each in family))
        with suppress(psutil.TimeoutExpired):
            process.wait(0.02 if time.perf_counter() < began_s + 2 else 0.2)
    return peak_bytes / 1e6
