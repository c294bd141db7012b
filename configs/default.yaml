# What `fit` uses when nothing names an encoder. It trains the model of `lightgcn-dns`, and validation edges then weigh
# that against a graph filter, a linear model and popularity. On a large log, the first two are pruned.
model:
  encoder:
    class_path: Blend
    init_args:
      main: {class_path: LightGCN, init_args: {dim: 64, layers: 3}}
      others:
        - {class_path: ChebyCF, init_args: {phi: 2, rank: 128, alpha: 0.2, beta: 0.3, neighbours: auto}}
        - {class_path: EASE, init_args: {neighbours: auto}}
        - Popular
      budget: 1.0e+12
  sampler: DNS
  lr: 0.02
  l2: 3.0e-3
data:
  validation_users: 10000
stopping:
  patience: 15
