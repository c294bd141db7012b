# Sampling Matters: of 16 uniform candidates, one at a distance that is rare between random vectors.
model:
  sampler: DistanceWeighted
