format_version: 1
seed_everything: 0
trainer:
  accelerator: cpu
  devices: 1
  logger: false
  max_epochs: 200
  num_sanity_val_steps: 0
  enable_model_summary: false
model:
  encoder:
    class_path: lightrec.encoders.EASE
    init_args:
      ridge: 200.0
  scorer:
    class_path: lightrec.scorers.Dot
  loss:
    class_path: lightrec.losses.BPR
    init_args:
      average: edge
  sampler:
    class_path: lightrec.samplers.Uniform
    init_args:
      count: 1
  ranking_scorer: null
  l2: 0.0001
  l2_kind: table
  optimizer: adam
  lr: 0.01
  lr_schedule: constant
  weight_decay: 0.0
  beta2: 0.999
  k:
  - 10
  - 20
data:
  path: log.csv
  name: null
  validation_path: null
  test_path: test.csv
  format: table
  encoding: null
  separator: null
  user_column: null
  item_column: null
  time_column: null
  weight_column: null
  time_format: null
  split: null
  validation_share: 0.1
  test_share: 0.1
  validation_from: null
  test_from: null
  split_seed: 0
  min_weight: null
  min_user_edges: 1
  min_item_edges: 8
  batch_size: null
  sampling: null
  validation_users: null
stopping:
  monitor: recall@20
  patience: 10
wandb:
  project: null
  entity: null
  name: null
  group: null
  offline: false
  private: false
init_from: null
refit: false
report: false
