"""The optimizer process: it decides what is walked, and is the only writer of the log."""
