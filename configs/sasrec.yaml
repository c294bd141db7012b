# Self-attention over each user's latest events, with a softmax over uniform negatives.
model:
  encoder: SASRec
  loss: {class_path: SampledSoftmax, init_args: {temperature: 1.0}}
  sampler: {class_path: SharedUniform, init_args: {count: 256, group_size: 512}}
  lr: 0.002
  l2: 0.0
data:
  batch_size: 2048
  validation_users: 10000
