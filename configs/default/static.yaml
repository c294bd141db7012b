# An overlay that `default` takes on for a large log without times, where these parts do most of the work.
model:
  encoder:
    init_args:
      others:
        - {class_path: ChebyCF, init_args: {phi: 1.5, rank: 128, alpha: 0.2, beta: 0.4, neighbours: auto}}
        - {class_path: EASE, init_args: {ridge: 50, neighbours: auto}}
        - Popular
data:
  validation_users: 3000
