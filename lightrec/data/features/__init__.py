"""From a table of items or of users to their features."""
