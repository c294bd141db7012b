model:
  encoder:
    class_path: Blend
    init_args:
      main: {class_path: MF, init_args: {dim: 4}}
      others:
        - {class_path: Blend, init_args: {main: RecencyRidge, others: [Trending], combiner: true}}
