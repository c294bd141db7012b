# The authors' settings (Wang et al., SIGIR 2019): the whole training file, no validation, float32.
# They stop early on the test file; this trains for their most epochs. Edges are dropped once per epoch, as
# Anelli et al. (RecSys 2023) do.
model:
  encoder:
    class_path: NGCF
    init_args: {dim: 64, layers: 3, combination: concat, dropout: 0.1, edge_dropout: 0.1, xavier_biases: true}
  scorer: Dot
  loss: BPR
  sampler: Uniform
  l2: 1.0e-5
  l2_kind: output
  lr: 1.0e-4
data:
  name: gowalla
  split: none
  sampling: user
  batch_size: 1024
trainer:
  max_epochs: 400
  precision: 32-true
