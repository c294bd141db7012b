# SELFRec's settings for MixGCF (Huang et al., KDD 2021). The number of epochs is our choice.
# Not run here: the data set was not at hand. Published Recall@20 / nDCG@20: .0691 / .0577.
model:
  encoder: {class_path: LightGCN, init_args: {dim: 64, layers: 3}}
  sampler: {class_path: MixGCF, init_args: {pool: {class_path: Uniform, init_args: {count: 64}}}}
  l2: 1.0e-4
  lr: 1.0e-3
data:
  name: yelp2018
  split: none
  sampling: edge
  batch_size: 2048
trainer:
  max_epochs: 200
  precision: 32-true
