# LightGCN on a synthetic log of listeners and albums. Needs no download.
model:
  encoder: {class_path: LightGCN, init_args: {dim: 32, layers: 3}}
data:
  name: demo
trainer:
  max_epochs: 20
