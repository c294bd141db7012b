# From uniform negatives to the hardest of 16, over 10 epochs.
model:
  sampler:
    class_path: Curriculum
    init_args: {start: [0, 1], end: [1, 1], shuffled: false, pacing: {class_path: Linear, init_args: {epochs: 10}}}
