# CuCo: from the easiest negatives, by the current model, to uniform ones.
model:
  sampler: CuCo
