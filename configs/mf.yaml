# Matrix factorisation with BPR. Without propagation over a graph, it needs a small start and more L2.
model:
  encoder: {class_path: MF, init_args: {dim: 64, init_std: 0.01}}
  lr: 0.005
  l2: 3.0e-3
stopping:
  patience: 20
