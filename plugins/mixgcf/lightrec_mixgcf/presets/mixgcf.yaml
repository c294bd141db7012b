# LightGCN with MixGCF's negatives.
model:
  encoder: LightGCN
  sampler: {class_path: MixGCF, init_args: {pool: {class_path: Uniform, init_args: {count: 16}}}}
  l2: 1.0e-3
