# The contrast compares all of a batch's users with each other, so the batch stays small.
model:
  encoder: {class_path: XSimGCL, init_args: {weight: 0.1}}
  l2_kind: unsquared
  lr: 0.005
data:
  batch_size: 2048
