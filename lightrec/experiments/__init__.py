"""Many fits together: a search for settings, and a table for a paper. They need the extra `experiments`."""
