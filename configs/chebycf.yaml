# ChebyCF, at a rank that suits thousands of items. Tens of thousands want 512, as in gowalla/chebycf.
model:
  encoder: {class_path: ChebyCF, init_args: {phi: 2, rank: 128, alpha: 0.2, beta: 0.3}}
