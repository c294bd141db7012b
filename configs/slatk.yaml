# LightGCN with SL@K, a softmax over cosines that favours the positives near the top of a list.
model:
  encoder: {class_path: LightGCN, init_args: {dim: 64, layers: 3}}
  scorer: Cosine
  loss: SLAtK
  sampler: {class_path: SharedUniform, init_args: {count: 512, group_size: 512}}
  lr: 0.02
  l2: 0.0
stopping:
  patience: 15
