# DGCF with its authors' one layer and four intents.
model:
  encoder: {class_path: DGCF, init_args: {dim: 64, layers: 1, intents: 4}}
  l2: 1.0e-3
