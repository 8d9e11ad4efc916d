"""A cost of your own: joint jerk. This file is both the plug-in and a script that tunes with it."""

import json
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

import pgrobot
from pgrobot.trial.cost import TraceCost

CONFIG = f"""
plugin = {json.dumps(__file__, ensure_ascii=False)}  # a full path, or one from the config's folder
robot = "servodog"
learner = "gaussian"
trials = 300

[objective.costs]
jerk = 0.00005  # the m/s that one rad/s^3 is worth
"""


class Jerk(TraceCost):
    """The root mean square of the joints' jerk, in rad/s^3."""

    name = "jerk"
    senses = ("speeds",)  # a robot that does not report its joint speeds is refused

    @staticmethod
    def measure(trace):
        """Return one number for the trace, whose arrays have a row for each sample."""
        accelerations = np.gradient(trace.speeds_rad_s, trace.time_s, axis=0)
        jerks = np.gradient(accelerations, trace.time_s, axis=0)
        return np.sqrt(np.mean(jerks**2))


if __name__ == "__main__":
    with TemporaryDirectory() as folder:
        config = Path(folder, "smooth.toml")
        config.write_text(CONFIG, encoding="utf-8")
        tuned = pgrobot.tune(config, out=Path(folder, "run"), quiet=True)
    for label, figures in [("Start", tuned.start_figures), ("Tuned", tuned.best_figures)]:
        print(f"{label}: {figures.speed_m_s:.3f} m/s, jerk {figures.costs['jerk']:.0f} rad/s^3")
