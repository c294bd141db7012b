"""The data sets that `data.name` knows: the public ones, and the synthetic demo."""
