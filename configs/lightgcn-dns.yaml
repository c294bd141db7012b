# LightGCN and BPR with constant mining: the hardest of 16 negatives from the first step.
# Hard negatives keep the gradients large, so they need ten times the L2 of `lightgcn`. See docs/negatives.md.
model:
  encoder: {class_path: LightGCN, init_args: {dim: 64, layers: 3}}
  loss: BPR
  sampler: DNS
  lr: 0.02
  l2: 3.0e-3
stopping:
  patience: 15
