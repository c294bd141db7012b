format_version: 2
seed_everything: 0
trainer:
  accelerator: cpu
  devices: 1
  logger: false
  max_epochs: 2
  num_sanity_val_steps: 0
  enable_model_summary: false
model:
  encoder:
    class_path: lightrec.encoders.BuyAgain
    init_args:
      half_life: null
      trend_half_life: null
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
  selector: null
  feature_encoder: null
  l2: 0.0001
  l2_kind: table
  optimizer: adam
  lr: 0.01
  lr_schedule: constant
  lr_scheduler: null
  weight_decay: 0.0
  beta2: 0.999
  k:
  - 10
  - 20
  extra_metrics: []
data:
  path: log.csv
  name: null
  validation_path: null
  test_path: null
  format: table
  encoding: null
  separator: null
  user_column: null
  item_column: null
  time_column: null
  weight_column: null
  session_column: null
  time_format: null
  where: null
  repeats: true
  half_life: 90.0
  split: date
  validation_share: 0.1
  test_share: 0.1
  validation_from: '2024-09-01'
  test_from: '2024-11-01'
  validation_days: null
  test_days: null
  split_seed: 0
  min_weight: null
  min_user_edges: 1
  min_item_edges: 1
  batch_size: 256
  sampling: null
  validation_users: null
  protocol: 2
  items_path: null
  users_path: null
  item_features: null
  user_features: null
  text_model: null
  test_items: null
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
  tags: null
  watch: false
init_from: null
refit: false
report: false
time_budget: null
