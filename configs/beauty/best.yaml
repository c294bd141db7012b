# Two forms of `beauty/sasrec`, one with smoothed item vectors, which validation edges weigh against a ridge and LightGCN.
model:
  encoder:
    class_path: Blend
    init_args:
      main: {class_path: SASRec, init_args: {dim: 128, layers: 1, dropout: 0.5, smoothing: 3}}
      others:
        - SequentialRidge
        - class_path: Member
          init_args:
            encoder: {class_path: LightGCN, init_args: {dim: 256, layers: 3}}
            scorer: Cosine
            loss: {class_path: SampledSoftmax, init_args: {temperature: 0.15, correction: false}}
            sampler: {class_path: InBatch, init_args: {group_size: 256}}
            lr: 0.03
            lr_schedule: cosine
            l2: 0.0
            epochs: 8
        - class_path: Member
          init_args:
            encoder: {class_path: SASRec, init_args: {dim: 64, layers: 1, dropout: 0.3}}
            scorer: Cosine
            loss: {class_path: SampledSoftmax, init_args: {temperature: 0.09}}
            sampler: {class_path: SharedUniform, init_args: {count: 512, group_size: 512}}
            lr: 0.005
            lr_schedule: cosine
            l2: 0.0
            epochs: 30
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
  max_epochs: 30
  check_val_every_n_epoch: 5
stopping:
  monitor: ndcg@10
