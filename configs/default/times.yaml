# An overlay that `default` takes on for a log with times or an order.
model:
  encoder:
    init_args:
      others:
        - {class_path: ChebyCF, init_args: {phi: 2, rank: 128, alpha: 0.2, beta: 0.3, neighbours: auto}}
        - {class_path: EASE, init_args: {neighbours: auto}}
        - Popular
        - Trending
        - RecencyRidge
        - SequentialRidge
  reranker: MLP
