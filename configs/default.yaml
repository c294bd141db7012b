model:
  encoder: {class_path: LightGCN, init_args: {dim: 64, layers: 3}}
