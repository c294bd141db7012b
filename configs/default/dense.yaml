# On top of `default/order`, where items have so many events that a larger model does not overfit.
model:
  encoder:
    init_args:
      main: {class_path: SASRec, init_args: {layers: 2, dropout: 0.2}}
