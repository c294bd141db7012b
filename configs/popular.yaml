# The items with the most training edges: the baseline to beat.
model:
  encoder: Popular
