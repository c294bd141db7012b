# The authors' settings (He et al., SIGIR 2020): the whole training file, no validation, float32.
# Published Recall@20 / nDCG@20: .1830 / .1554, and .107 / .089 after 5 epochs.
model:
  encoder: {class_path: LightGCN, init_args: {dim: 64, layers: 3, init_std: 0.1}}
  scorer: Dot
  loss: BPR
  sampler: Uniform
  l2: 1.0e-4
  l2_kind: table
  lr: 1.0e-3
data:
  name: gowalla
  split: none
  sampling: user
  batch_size: 2048
trainer:
  max_epochs: 1000
  precision: 32-true
