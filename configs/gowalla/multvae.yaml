# Mult-VAE, with the paper's layers and about its 500 users a step. A tenth of the training file chooses the epoch.
model:
  encoder: MultVAE
  loss: FullSoftmax
  lr: 0.001
  l2: 0.0
data:
  name: gowalla
  split: random
  batch_size: 12288
  validation_users: 10000
trainer:
  max_epochs: 80
  check_val_every_n_epoch: 5
stopping:
  patience: 3
refit: true
