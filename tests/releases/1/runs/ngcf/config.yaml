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
    class_path: lightrec.encoders.NGCF
    init_args:
      dim: 4
      layers: 3
      combination: concat
      normalize: true
      dropout: 0.1
      edge_dropout: 0.0
      init_std: null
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
  l2_kind: output
  optimizer: adam
  lr: 0.002
  lr_schedule: cosine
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
  split: random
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
  validation_users: null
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
refit: false
report: false
