# The authors' settings (Yu et al., SIGIR 2022).
# Not run here: the data set was not at hand. Published Recall@20 / nDCG@20: .0721 / .0601.
model:
  encoder: SimGCL
  l2: 1.0e-4
  l2_kind: unsquared
  lr: 1.0e-3
data:
  name: yelp2018
  split: none
  sampling: edge
  batch_size: 2048
trainer:
  max_epochs: 20
  precision: 32-true
