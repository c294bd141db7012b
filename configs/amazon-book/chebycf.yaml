# The authors' phi and beta (Kim et al., SIGIR 2025), with their Gowalla values for the rest.
# Not run here: the data set was not at hand. Published Recall@20 / nDCG@20: .0738 / .0613.
model:
  encoder: {class_path: ChebyCF, init_args: {order: 8, phi: 10, rank: 512, alpha: 0.2, beta: 0}}
data:
  name: amazon-book
  split: none
