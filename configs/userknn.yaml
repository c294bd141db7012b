model:
  encoder: UserKNN
