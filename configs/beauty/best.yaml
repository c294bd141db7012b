# A wider `beauty/sasrec` with smoothed item vectors, which validation edges weigh against both ridges.
model:
  encoder:
    class_path: Blend
    init_args:
      main: {class_path: SASRec, init_args: {dim: 128, layers: 1, dropout: 0.5, smoothing: 3}}
      others: [RecencyRidge, SequentialRidge]
  reranker: MLP
  scorer: Cosine
  loss: {class_path: SampledSoftmax, init_args: {temperature: 0.09}}
  sampler: {class_path: SharedUniform, init_args: {count: 512, group_size: 512}}
  lr: 0.005
  lr_schedule: cosine
  l2: 0.0
data:
  name: amazon-beauty
  item_features: []
trainer:
  max_epochs: 40
  check_val_every_n_epoch: 5
stopping:
  monitor: ndcg@10
