model:
  encoder: DGCF
