# In place of `default/times`, where every visitor is new. Each of these models ranks from the session so far.
model:
  encoder:
    init_args:
      others:
        - {class_path: ChebyCF, init_args: {phi: 2, rank: 128, alpha: 0.2, beta: 0.3, neighbours: auto}}
        - Popular
        - Trending
        - SessionKNN
        - SequentialRidge
  reranker: MLP
  signals: [ItemTrend, HistoryLength, RebuyRate, OwnRecord]
