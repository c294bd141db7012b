# The BARS benchmark's batch, negatives and learning rate (Zhu et al., SIGIR 2022): the whole training file, float32.
# BARS cuts the rate tenfold when the test metric stalls. The cosine schedule, the L2 and the epochs are our choice.
model:
  encoder: {class_path: MF, init_args: {dim: 64, init_std: 1.0e-4}}
  scorer: Dot
  loss: BPR
  sampler: {class_path: Uniform, init_args: {count: 300}}
  l2: 0
  weight_decay: 2.0e-7
  lr: 1.0e-3
  lr_schedule: cosine
data:
  name: gowalla
  split: none
  sampling: edge
  batch_size: 256
trainer:
  max_epochs: 100
  precision: 32-true
