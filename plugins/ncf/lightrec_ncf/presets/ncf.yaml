# NCF's MLP model: free vectors, the binary loss and four negatives.
model:
  encoder: {class_path: MF, init_args: {dim: 32, init_std: 0.01}}
  scorer: MLP
  loss: Binary
  sampler: {class_path: Uniform, init_args: {count: 4}}
  lr: 0.005
stopping:
  patience: 15
