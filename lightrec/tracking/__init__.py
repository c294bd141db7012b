"""What a fit leaves behind: the run folder, its checkpoints, curves and results."""
