# gowalla/fast, blended with gowalla/chebycf. A tenth of the training file chooses the weights, and both parts are
# then fitted again on all of it.
model:
  encoder:
    class_path: Blend
    init_args:
      main: {class_path: LightGCN, init_args: {dim: 512, layers: 4, float16: true}}
      others:
        - {class_path: ChebyCF, init_args: {order: 8, phi: 1.5, rank: 512, alpha: 0.2, beta: 0.4}}
  scorer: Cosine
  ranking_scorer: {class_path: CosineDegree, init_args: {temperature: 0.07}}
  loss: {class_path: SampledSoftmax, init_args: {temperature: 0.1, correction: false}}
  sampler: {class_path: InBatch, init_args: {group_size: 256}}
  l2: 0
  beta2: 0.99
  lr: 0.04
  lr_schedule: cosine
data:
  name: gowalla
  split: random
  sampling: edge
  batch_size: 16384
  validation_users: 10000
trainer:
  max_epochs: 6
  check_val_every_n_epoch: 6
refit: true
