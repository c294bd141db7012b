# LightGCN over the graphs of views and carts. The large weights let a user's own events outweigh the user's vector.
model:
  encoder: {class_path: LightGCN, init_args: {dim: 512, layers: 1, types: {view: 6, cart: 3}}}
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
