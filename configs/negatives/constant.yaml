# Constant hardness (DNS): the hardest of 16 uniform candidates, from the first step on.
model:
  sampler: DNS
