# The authors' settings (Shen et al., CIKM 2021), on the whole training file.
model:
  encoder: {class_path: GFCF, init_args: {rank: 256, alpha: 0.3}}
data:
  name: gowalla
  split: none
