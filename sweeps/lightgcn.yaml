# A W&B sweep. Put in your own data, then: wandb sweep sweeps/lightgcn.yaml && wandb agent THE_ID_IT_PRINTS
program: lightrec
project: lightrec
method: bayes
run_cap: 40
metric: {name: validation/recall@20, goal: maximize}
early_terminate: {type: hyperband, min_iter: 8}
command: ["${program}", fit, --config=lightgcn, --config=wandb, --data.name=demo, "${args}"]
parameters:
  model.lr: {distribution: log_uniform_values, min: 0.002, max: 0.05}
  model.l2: {distribution: log_uniform_values, min: 1.0e-5, max: 1.0e-2}
  model.encoder.layers: {values: [1, 2, 3, 4]}
  model.sampler: {values: [Uniform, DNS, SemiHard]}
