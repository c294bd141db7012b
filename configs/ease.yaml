# EASE. Its matrix takes 4 bytes for every pair of items: 0.4 GB for 10,000 items, and 10 GB for 50,000.
model:
  encoder: {class_path: EASE, init_args: {ridge: 200}}
