# The random control: CuCo's pacing over one fixed shuffled order.
model:
  sampler:
    class_path: Curriculum
    init_args: {start: [0, 0], end: [0, 1], shuffled: true, pacing: {class_path: Polynomial, init_args: {epochs: 20}}}
