# iALS, whose two penalties validation edges choose.
model:
  encoder: {class_path: IALS, init_args: {dim: 64}}
