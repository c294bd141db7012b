# The authors (Wu et al., SIGIR 2021) give no Gowalla settings, so these are their Yelp2018 ones.
# The number of epochs is our choice.
model:
  encoder:
    class_path: SGL
    init_args: {dim: 64, layers: 3, augmentation: edge_drop, drop: 0.1, temperature: 0.2, weight: 0.1, anchors: null}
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
  max_epochs: 30
  precision: 32-true
