"""What a fit leaves behind: the run folder, the checkpoint format and its migrations."""
