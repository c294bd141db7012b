# In place of `default/times`, where having an item again counts. EASE is left out, since no item may predict itself in it.
model:
  encoder:
    init_args:
      others:
        - {class_path: ChebyCF, init_args: {phi: 2, rank: 128, alpha: 0.2, beta: 0.3, neighbours: auto}}
        - Popular
        - Trending
        - BuyAgain
        - RecencyRidge
        - SequentialRidge
  reranker: MLP
