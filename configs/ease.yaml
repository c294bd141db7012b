model:
  encoder: EASE
