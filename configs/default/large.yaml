# An overlay that `default` takes on for a large log. From the graph's singular vectors, a softmax over in-batch
# negatives learns most in two epochs.
model:
  encoder:
    init_args:
      main:
        class_path: LightGCN
        init_args: {dim: 128, init_std: 0.05, spectral_std: 0.1, float16: true}
  scorer: Cosine
  ranking_scorer: {class_path: CosineDegree, init_args: {temperature: 0.07}}
  loss: {class_path: SampledSoftmax, init_args: {temperature: 0.1, correction: false}}
  sampler: {class_path: InBatch, init_args: {group_size: 256}}
  l2: 0.0
  beta2: 0.99
  lr: 0.04
  lr_schedule: cosine
trainer:
  max_epochs: 2
