# MF with UltraGCN's loss. That loss is a sum over the batch, so weight_decay should grow with the batch's size.
# Its authors' negative_weight of 300 is for tens of thousands of items, and stalls training on fewer.
model:
  encoder: {class_path: MF, init_args: {dim: 64, init_std: 0.01}}
  loss: {class_path: UltraGCN, init_args: {negative_weight: 3}}
  sampler: {class_path: SharedUniform, init_args: {count: 64, group_size: 32, filtered: false}}
  l2: 0
  weight_decay: 3.0e-4
  lr: 0.02
stopping:
  patience: 20
