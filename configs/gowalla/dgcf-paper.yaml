# The authors' settings (Wang et al., SIGIR 2020): the whole training file, no validation, float32.
# The number of epochs is our choice, since theirs was picked on the test file.
model:
  encoder:
    class_path: DGCF
    init_args: {dim: 64, layers: 1, intents: 4, iterations: 2, independence: 0.01, sample: 100}
  scorer: Dot
  loss: BPR
  sampler: Uniform
  l2: 1.0e-3
  l2_kind: table
  lr: 1.0e-3
data:
  name: gowalla
  split: none
  sampling: user
  batch_size: 2000
trainer:
  max_epochs: 400
  precision: 32-true
