# The settings of Anelli et al. (RecSys 2023), on the whole training file.
model:
  encoder: {class_path: UserKNN, init_args: {neighbours: 146, similarity: cosine}}
data:
  name: gowalla
  split: none
