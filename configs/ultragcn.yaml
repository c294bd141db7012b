# MF with UltraGCN's loss. That loss is a sum over the batch, so weight_decay should grow with the batch's size.
model:
  encoder: {class_path: MF, init_args: {init_std: 1.0e-2}}
  loss: UltraGCN
  sampler: {class_path: SharedUniform, init_args: {count: 256, group_size: 256, filtered: false}}
  l2: 0
  weight_decay: 6.0e-3
  lr: 0.01
