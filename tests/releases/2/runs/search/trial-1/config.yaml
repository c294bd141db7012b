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
    class_path: lightrec.encoders.Blend
    init_args:
      main:
        class_path: lightrec.encoders.LightGCN
        init_args:
          dim: 4
          layers: 3
          init_std: 0.1
          float16: false
          neighbours: null
      others:
      - class_path: lightrec.encoders.ChebyCF
        init_args:
          order: 8
          phi: 2.0
          rank: 128
          alpha: 0.2
          beta: 0.3
          neighbours: auto
      - class_path: lightrec.encoders.EASE
        init_args:
          ridge: 200.0
          neighbours: auto
      - class_path: lightrec.encoders.Popular
      weights: null
      budget: 1000000000000.0
      combiner: false
  scorer:
    class_path: lightrec.scorers.Dot
  loss:
    class_path: lightrec.losses.BPR
    init_args:
      average: edge
  sampler:
    class_path: lightrec.samplers.DNS
    init_args:
      pool:
        class_path: lightrec.samplers.Uniform
        init_args:
          count: 16
      hardest: 1
      count: 1
  ranking_scorer: null
  selector: null
  feature_encoder: null
  l2: 0.003
  l2_kind: table
  optimizer: adam
  lr: 0.05939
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
  repeats: false
  half_life: null
  split: null
  validation_share: 0.1
  test_share: 0.1
  validation_from: null
  test_from: null
  validation_days: null
  test_days: null
  split_seed: 0
  min_weight: null
  min_user_edges: 1
  min_item_edges: 1
  batch_size: 256
  sampling: null
  validation_users: 10000
  protocol: 2
  items_path: null
  users_path: null
  item_features: null
  user_features: null
  text_model: null
  test_items: null
stopping:
  monitor: recall@20
  patience: 15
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
report: true
time_budget: null
