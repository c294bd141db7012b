# A customer's own items by decayed count, and then the recent best sellers.
model:
  encoder: BuyAgain
data:
  repeats: true
