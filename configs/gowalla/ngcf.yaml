# The model and loss of ngcf-paper in few, large steps, chosen on validation edges.
# So few steps overfit under the published L2 of 1e-5. As in the authors' code by default, no edge is dropped.
model:
  encoder: {class_path: NGCF, init_args: {dim: 64, layers: 3, combination: concat, dropout: 0.1, xavier_biases: true}}
  scorer: Dot
  loss: BPR
  sampler: {class_path: SharedUniform, init_args: {count: 32, group_size: 64}}
  l2: 4.0e-3
  l2_kind: table  # the layers have length 1, so this has the gradient of the authors' L2 on the output
  beta2: 0.99
  lr: 0.01
  lr_schedule: cosine
data:
  name: gowalla
  split: none
  sampling: user
  batch_size: 32768
trainer:
  max_epochs: 40
