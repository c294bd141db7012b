# Mult-VAE: batches of whole users, and a softmax over all items.
model:
  encoder: MultVAE
  loss: FullSoftmax
  lr: 0.001
  l2: 0.0
data:
  validation_users: 10000
