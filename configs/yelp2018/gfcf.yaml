# The authors' settings (Shen et al., CIKM 2021).
# Not run here: the data set was not at hand. Published Recall@20 / nDCG@20: .0697 / .0571.
model:
  encoder: {class_path: GFCF, init_args: {rank: 256, alpha: 0.3}}
data:
  name: yelp2018
  split: none
