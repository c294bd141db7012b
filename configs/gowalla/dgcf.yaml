# The model and loss of dgcf-paper in few, large steps, chosen on validation edges.
model:
  encoder:
    class_path: DGCF
    init_args: {dim: 64, layers: 1, intents: 4, iterations: 2, independence: 0.01, sample: 100}
  scorer: Dot
  loss: BPR
  sampler: {class_path: SharedUniform, init_args: {count: 32, group_size: 32}}
  l2: 1.0e-3
  l2_kind: table
  beta2: 0.99
  lr: 0.03
  lr_schedule: cosine
data:
  name: gowalla
  split: none
  sampling: user
  batch_size: 32768
trainer:
  max_epochs: 44
