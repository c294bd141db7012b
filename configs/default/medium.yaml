# An overlay that `default` takes on where training until validation stops gaining would take many minutes.
model:
  beta2: 0.99
  lr: 0.1
  lr_schedule: cosine
trainer:
  max_epochs: 12
  check_val_every_n_epoch: 12
