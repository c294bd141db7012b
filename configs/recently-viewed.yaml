# A user's own carted items, then the viewed ones, and then the best sellers.
model:
  encoder: RecentlyViewed
