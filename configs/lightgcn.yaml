# LightGCN with BPR and uniform negatives. `lightgcn-dns` is the same model with hard negatives, and usually better.
model:
  encoder: {class_path: LightGCN, init_args: {dim: 64, layers: 3}}
  lr: 0.02
  l2: 3.0e-4
stopping:
  patience: 15
