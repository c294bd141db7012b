# Mult-VAE, with the paper's layers and about its 500 users a step. On a tenth of the training file, a constant rate of
# 0.001 was best after 26 epochs; this falling one has the same mean.
model:
  encoder: MultVAE
  loss: FullSoftmax
  lr: 0.002
  lr_schedule: cosine
  l2: 0.0
data:
  name: gowalla
  split: none
  batch_size: 12288
trainer:
  max_epochs: 26
  precision: bf16-mixed
