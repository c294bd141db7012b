# Filters over each user's latest events, with a softmax over cosines to uniform negatives.
model:
  encoder: WEARec
  scorer: Cosine
  loss: {class_path: SampledSoftmax, init_args: {temperature: 0.08}}
  sampler: {class_path: SharedUniform, init_args: {count: 512, group_size: 512}}
  lr: 0.003
  lr_schedule: cosine
  l2: 0.0
data:
  validation_users: 10000
trainer:
  max_epochs: 50
