# An overlay that `default` takes on where items have features, after any other.
model:
  encoder:
    init_args:
      others+: [Content]
