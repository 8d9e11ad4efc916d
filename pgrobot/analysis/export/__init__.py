"""Takes data and gaits out of a run, in the formats of other tools."""
