"""The run folder: one SQLite database, a copy of the robot, and the best gait."""
