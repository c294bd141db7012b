# Any unseen item, all equally likely.
model:
  sampler: Uniform
