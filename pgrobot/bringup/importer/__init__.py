"""Turns a published URDF or MJCF file into a robot that pgrobot can tune."""
