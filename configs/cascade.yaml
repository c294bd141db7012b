# Random walks from views through carts to purchases. Validation edges choose the chances of a restart.
model:
  encoder: CascadingRank
