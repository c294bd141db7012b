# Three-step random walks. A higher beta recommends fewer popular items.
model:
  encoder: {class_path: RP3beta, init_args: {neighbours: 200, alpha: 0.6, beta: 0.1}}
