# A bilateral softmax over cosines on a LightGCN, chosen on validation edges.
model:
  encoder: {class_path: LightGCN, init_args: {dim: 64, layers: 2, float16: true}}
  scorer: Cosine
  ranking_scorer: Dot
  loss: {class_path: BSL, init_args: {temperature: 0.12, ratio: 0.84}}
  sampler: {class_path: SharedUniform, init_args: {count: 512, group_size: 256, filtered: false}}
  l2: 0
  beta2: 0.99
  lr: 0.02
  lr_schedule: cosine
data:
  name: gowalla
  split: none
  sampling: edge
  batch_size: 16384
trainer:
  max_epochs: 10
