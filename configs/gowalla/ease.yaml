# The BARS benchmark's setting (Zhu et al., SIGIR 2022), on the whole training file. Anelli et al. use 15.930101.
# The matrix takes 6.7 GB of memory, and as much again in each checkpoint.
model:
  encoder: {class_path: EASE, init_args: {ridge: 80}}
data:
  name: gowalla
  split: none
