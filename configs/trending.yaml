# Recent best sellers. Validation edges choose how fast a sale fades.
model:
  encoder: Trending
