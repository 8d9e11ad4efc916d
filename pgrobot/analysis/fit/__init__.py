"""Fits the model to what a robot did, and shows where the two part."""
