model:
  encoder: RP3beta
