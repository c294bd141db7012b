# The model and loss of mf-paper in few, large steps, chosen on validation edges.
model:
  encoder: {class_path: MF, init_args: {dim: 64, init_std: 0.01}}
  scorer: Dot
  loss: BPR
  sampler: {class_path: SharedUniform, init_args: {count: 32, group_size: 32}}
  l2: 0
  weight_decay: 2.0e-7
  beta2: 0.99
  lr: 0.05
  lr_schedule: cosine
data:
  name: gowalla
  split: none
  sampling: user
  batch_size: 32768
trainer:
  max_epochs: 100
