"""A whole fit: from a config to a run folder, with early stopping, a refit and a warm start."""
