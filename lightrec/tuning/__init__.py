"""Searching for settings with Optuna, on validation edges."""
