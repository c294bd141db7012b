model:
  encoder: ChebyCF
