# Items like the user's own.
model:
  encoder: {class_path: ItemKNN, init_args: {neighbours: 200, similarity: cosine}}
