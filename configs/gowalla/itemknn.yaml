# The settings of Anelli et al. (RecSys 2023), on the whole training file.
model:
  encoder: {class_path: ItemKNN, init_args: {neighbours: 508, similarity: dot}}
data:
  name: gowalla
  split: none
