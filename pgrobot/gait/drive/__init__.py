"""The drivable gait: a trot that takes a velocity command, and reacts to what the robot senses.

Horizontal vectors are complex numbers here, x + iy, since a product then turns one. Arrays hold
many robots: a quantity of the trunk has the shape (robot, 1), and one of the legs (robot, leg).
"""
