"""Training one table in several processes, each of which owns some of its columns."""
