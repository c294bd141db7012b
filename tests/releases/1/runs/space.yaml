model.lr: [0.01, 0.1]
