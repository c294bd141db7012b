# SASRec with a softmax over cosines, which overfits Beauty's short histories far less than one over inner products.
model:
  encoder: {class_path: SASRec, init_args: {layers: 1, dropout: 0.5}}
  scorer: Cosine
  loss: {class_path: SampledSoftmax, init_args: {temperature: 0.08}}
  sampler: {class_path: SharedUniform, init_args: {count: 512, group_size: 512}}
  lr: 0.005
  lr_schedule: cosine
  l2: 0.0
data:
  name: amazon-beauty
trainer:
  max_epochs: 120
  check_val_every_n_epoch: 10
stopping:
  monitor: ndcg@10
