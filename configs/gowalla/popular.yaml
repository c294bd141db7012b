# MostPop, on the whole training file.
model:
  encoder: Popular
data:
  name: gowalla
  split: none
