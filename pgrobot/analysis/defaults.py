"""Defaults that the command line's help quotes, so nothing slow is imported here."""

SIMULATED_PAIRS, ROBOT_PAIRS = 16, 8  # of trials in a comparison
