# On top of `default/types`, where the log is small enough to walk its graphs for every user.
model:
  encoder:
    init_args:
      others+: [CascadingRank]
  signals+: [Walks]
