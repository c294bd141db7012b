# What `fit` uses when nothing names an encoder: our best general recipe, which at present is that of `curriculum`.
model:
  encoder: {class_path: LightGCN, init_args: {dim: 64, layers: 3}}
  sampler: DNS
  lr: 0.02
  l2: 3.0e-3
stopping:
  patience: 15
