# NGCF in the textbook form, which scores with the last layer alone, at its own length. Chosen on validation edges.
model:
  encoder:
    class_path: NGCF
    init_args: {dim: 64, layers: 3, combination: last, normalize: false, dropout: 0.1, init_std: 0.3, xavier_biases: true}
  scorer: Dot
  loss: BPR
  sampler: {class_path: SharedUniform, init_args: {count: 32, group_size: 128}}
  l2: 1.0e-5
  l2_kind: output
  beta2: 0.99
  lr: 0.03
  lr_schedule: cosine
data:
  name: gowalla
  split: none
  sampling: user
  batch_size: 32768
trainer:
  max_epochs: 40
