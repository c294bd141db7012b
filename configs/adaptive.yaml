# LightGCN and BPR with hard negatives, and an L2 that adapts to the log. L2 starts high, since overfitting is
# hard to undo. See docs/negatives.md.
model:
  encoder: {class_path: LightGCN, init_args: {dim: 64, layers: 3}}
  loss: BPR
  sampler: {class_path: Adaptive, init_args: {count: 4}}
  lr: 0.02
  l2: 2.0e-2
stopping:
  patience: 15
