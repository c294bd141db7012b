# An overlay that `default` takes on for a log with auxiliary events, such as views.
model:
  encoder:
    init_args:
      others+: [RecentlyViewed]
  reranker: MLP
  signals: [ItemTrend, HistoryLength, RebuyRate, OwnRecord, Due, Touches, Conversion]
