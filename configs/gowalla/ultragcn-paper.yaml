# The authors' settings (Mao et al., CIKM 2021): the whole training file, no validation, float32.
# They stop early on the test file; this trains for their most epochs.
model:
  encoder: {class_path: MF, init_args: {dim: 64, init_std: 1.0e-4}}
  scorer: Dot
  loss: {class_path: UltraGCN, init_args: {negative_weight: 300, neighbour_weight: 5.0e-4, neighbours: 10}}
  sampler: {class_path: SharedUniform, init_args: {count: 1500, group_size: 1, filtered: false}}
  l2: 0
  weight_decay: 1.0e-4
  lr: 1.0e-4
data:
  name: gowalla
  split: none
  sampling: edge
  batch_size: 512
trainer:
  max_epochs: 2000
  precision: 32-true
