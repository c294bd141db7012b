"""From presets, files and flags to a trainer, a model and data."""
