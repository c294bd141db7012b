# From the hardest of 16 to any of the hardest 4, over 30 epochs and mostly in the later ones.
model:
  sampler:
    class_path: Curriculum
    init_args:
      start: [1, 1]
      end: [0.75, 1]
      shuffled: false
      pacing: {class_path: Polynomial, init_args: {epochs: 30, power: 2}}
