# The authors' settings (Kim et al., SIGIR 2025), on the whole training file.
model:
  encoder: {class_path: ChebyCF, init_args: {order: 8, phi: 1.5, rank: 512, alpha: 0.2, beta: 0.4}}
data:
  name: gowalla
  split: none
