format_version: 1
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
      - class_path: lightrec.encoders.EASE
        init_args:
          ridge: 200.0
      - class_path: lightrec.encoders.Popular
      weights: null
      budget: 1000000000000.0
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
          count: 4
      hardest: 1
      count: 1
  ranking_scorer: null
  l2: 0.003
  l2_kind: table
  optimizer: adam
  lr: 0.02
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
  test_path: null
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
  min_item_edges: 1
  batch_size: 128
  sampling: null
  validation_users: 10000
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
init_from: null
refit: true
report: false
