# NGCF with concatenated layers, as in the paper.
# For the textbook form, add --model.encoder.combination last --model.encoder.normalize false.
model:
  encoder: {class_path: NGCF, init_args: {dim: 64, layers: 3, combination: concat}}
  lr: 0.002
  l2_kind: output
stopping:
  patience: 15
