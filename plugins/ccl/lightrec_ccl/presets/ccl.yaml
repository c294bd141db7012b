# MF with CCL. Small catalogues want a lower margin and weight than the paper's .9 and 150 for Gowalla.
model:
  encoder: MF
  scorer: Cosine
  loss: {class_path: CCL, init_args: {margin: 0.5, negative_weight: 30}}
  sampler: {class_path: SharedUniform, init_args: {count: 512, group_size: 256}}
  l2: 0
