"""Measuring how fast a physical robot walks: by tape, by camera, or from a stream of poses."""
