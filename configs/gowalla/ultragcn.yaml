# The model and loss of ultragcn-paper in fewer, larger steps, chosen on validation edges.
# The loss is a sum over the batch, so weight_decay grows with the batch's size.
# From the authors' tiny initial values, so few steps learn only one direction, and no personal taste.
model:
  encoder: {class_path: MF, init_args: {dim: 64, init_std: 0.1}}
  scorer: Dot
  loss: {class_path: UltraGCN, init_args: {negative_weight: 300, neighbour_weight: 5.0e-4, neighbours: 10}}
  sampler: {class_path: SharedUniform, init_args: {count: 512, group_size: 128, filtered: false}}
  l2: 0
  weight_decay: 1.6e-3
  beta2: 0.95
  lr: 0.02
  lr_schedule: cosine
data:
  name: gowalla
  split: none
  sampling: edge
  batch_size: 8192
trainer:
  max_epochs: 40
