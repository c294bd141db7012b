# The anti-curriculum, a control: CuCo's pacing in the reverse order, from the hardest negatives to uniform ones.
model:
  sampler:
    class_path: Curriculum
    init_args: {start: [1, 1], end: [0, 1], shuffled: false, pacing: {class_path: Polynomial, init_args: {epochs: 20}}}
