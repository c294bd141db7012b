# SGL with edge drop. On a small log, its authors' weight of 0.1 drowns the ranking loss.
model:
  encoder: {class_path: SGL, init_args: {dim: 64, layers: 3, weight: 0.005, anchors: 256, init_std: 0.1}}
  lr: 0.02
