# A ridge regression from the items' features. Give them with --data.items_path.
model:
  encoder: Content
