model:
  encoder: ItemKNN
