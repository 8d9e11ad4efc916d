"""Getting a robot ready: import its model, calibrate it, and check it and its meter."""
