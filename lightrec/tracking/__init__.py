"""Logging to Weights & Biases and to Lightning's loggers."""
