# The authors' settings (Ko et al., 2025), on the whole training file.
model:
  encoder: {class_path: CascadingRank, init_args: {alpha: 0.0, beta: 0.9}}
data:
  name: taobao
  split: none
