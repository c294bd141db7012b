# GF-CF, at a rank that suits thousands of items. Tens of thousands want 256, as in gowalla/gfcf.
model:
  encoder: {class_path: GFCF, init_args: {rank: 64, alpha: 0.3}}
