# SASRec with a softmax over cosines, which overfits Beauty's short histories far less than one over inner products.
model:
  encoder: {class_path: SASRec, init_args: {dim: 96, layers: 1, dropout: 0.5}}
  scorer: Cosine
  loss: {class_path: SampledSoftmax, init_args: {temperature: 0.09}}
  sampler: {class_path: SharedUniform, init_args: {count: 1536, group_size: 512}}
  optimizer: adamw
  weight_decay: 0.05
  lr: 0.004
  lr_schedule: cosine
  l2: 0.0
data:
  name: amazon-beauty
  item_features: []
trainer:
  max_epochs: 80
  check_val_every_n_epoch: 10
stopping:
  monitor: ndcg@10
