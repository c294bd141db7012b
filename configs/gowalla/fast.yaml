# A softmax over in-batch negatives, on the cosines of a wide LightGCN. Chosen on validation edges.
model:
  encoder: {class_path: LightGCN, init_args: {dim: 512, layers: 4, float16: true}}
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
  split: none
  sampling: edge
  batch_size: 16384
trainer:
  max_epochs: 6
