"""A tuning run: its config, the optimizer and its controllers, and the log that it leaves."""
