# The settings of Anelli et al. (RecSys 2023), on the whole training file.
model:
  encoder: {class_path: RP3beta, init_args: {neighbours: 777, alpha: 0.566356, beta: 0.001085, normalize: true}}
data:
  name: gowalla
  split: none
