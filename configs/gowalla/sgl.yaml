# The model and loss of sgl-paper in few, large steps, chosen on validation edges.
# No weight is published for Gowalla, so the contrast's is ours.
model:
  encoder:
    class_path: SGL
    init_args:
      dim: 64
      layers: 3
      augmentation: edge_drop
      drop: 0.1
      temperature: 0.2
      weight: 0.005
      group_size: 128
      init_std: 0.1
      float16: true
  scorer: Dot
  loss: BPR
  sampler: {class_path: SharedUniform, init_args: {count: 32, group_size: 32}}
  l2: 1.0e-4
  l2_kind: table
  beta2: 0.99
  lr: 0.05
  lr_schedule: cosine
data:
  name: gowalla
  split: none
  sampling: user
  batch_size: 32768
trainer:
  max_epochs: 24
