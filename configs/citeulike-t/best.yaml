# For new articles: a LightGCN whose items are their words alone, beside `content`. Chosen on other held-out articles.
model:
  encoder:
    class_path: Blend
    init_args:
      main: {class_path: LightGCN, init_args: {dim: 192, layers: 1}}
      others: [Content]
      weights: [1, 2]
  feature_encoder: {class_path: FeatureSum, init_args: {id_dropout: 1.0, dropout: 0.5}}
  scorer: Cosine
  loss: {class_path: SampledSoftmax, init_args: {temperature: 0.15, correction: false}}
  sampler: {class_path: InBatch, init_args: {group_size: 512}}
  l2: 0
  beta2: 0.99
  lr: 0.02
  lr_schedule: cosine
data:
  name: citeulike-t
  split: new_items
  validation_share: 0
  batch_size: 8192
trainer:
  max_epochs: 10
