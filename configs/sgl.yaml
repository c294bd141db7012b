model:
  encoder: SGL
