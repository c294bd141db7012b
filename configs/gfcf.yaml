model:
  encoder: GFCF
