# The authors' settings (Shen et al., CIKM 2021).
# Not run here: the data set was not at hand. Published Recall@20 / nDCG@20: .0710 / .0584.
model:
  encoder: {class_path: GFCF, init_args: {rank: 256, alpha: 0}}
data:
  name: amazon-book
  split: none
