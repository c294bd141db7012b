# The items of the earlier sessions that are most like this one.
model:
  encoder: SessionKNN
