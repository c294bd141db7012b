# An overlay that `default` takes on where validation edges show that order matters. It trains the model of `sasrec`.
model:
  encoder:
    init_args:
      main: {class_path: SASRec, init_args: {layers: 1, dropout: 0.4}}
  scorer: Cosine
  loss: {class_path: SampledSoftmax, init_args: {temperature: 0.08}}
  sampler: {class_path: SharedUniform, init_args: {count: 512, group_size: 512}}
  lr: 0.003
  lr_schedule: cosine
  l2: 0.0
