# An overlay that `default` takes on where validation edges show that order matters. It trains the model of `sasrec`.
model:
  encoder:
    init_args:
      main: {class_path: SASRec, init_args: {layers: 1, dropout: 0.4}}
  loss: {class_path: SampledSoftmax, init_args: {temperature: 1.0}}
  sampler: {class_path: SharedUniform, init_args: {count: 256, group_size: 512}}
  lr: 0.002
  l2: 0.0
data:
  batch_size: 2048
