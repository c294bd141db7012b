# An overlay that logs a fit to Weights & Biases. Without a login, add --wandb.offline true.
wandb:
  project: lightrec
