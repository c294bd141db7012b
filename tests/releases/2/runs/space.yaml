model.lr: {low: 0.01, high: 0.1}
