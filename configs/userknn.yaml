# The items of users like this one.
model:
  encoder: {class_path: UserKNN, init_args: {neighbours: 200, similarity: cosine}}
