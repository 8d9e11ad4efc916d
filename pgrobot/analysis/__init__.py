"""What is made from a run or a gait: trials, comparisons, replays, reports, fits and exports."""
