# A wider `beauty/sasrec`, which validation edges weigh against both ridges, a graph filter and popularity.
model:
  encoder:
    class_path: Blend
    init_args:
      main: {class_path: SASRec, init_args: {dim: 256, layers: 1, dropout: 0.5}}
      others:
        - {class_path: ChebyCF, init_args: {phi: 2, rank: 128, alpha: 0.2, beta: 0.3}}
        - Popular
        - RecencyRidge
        - SequentialRidge
      combiner: true
  scorer: Cosine
  loss: {class_path: SampledSoftmax, init_args: {temperature: 0.08}}
  sampler: {class_path: SharedUniform, init_args: {count: 512, group_size: 512}}
  lr: 0.002
  lr_schedule: cosine
  l2: 0.0
data:
  name: amazon-beauty
trainer:
  max_epochs: 30
  check_val_every_n_epoch: 5
stopping:
  monitor: ndcg@10
