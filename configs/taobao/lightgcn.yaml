# LightGCN over the graphs of views, carts and purchases.
model:
  encoder: {class_path: LightGCN, init_args: {dim: 128, layers: 2, types: true}}
  scorer: Cosine
  loss: {class_path: SampledSoftmax, init_args: {temperature: 0.1}}
  sampler: {class_path: SharedUniform, init_args: {count: 256, group_size: 256}}
  lr: 0.003
  l2: 0.0
data:
  name: taobao
  batch_size: 16384
  validation_users: 5000
stopping:
  monitor: hit_rate@10
  patience: 3
