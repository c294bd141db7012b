# An overlay that `default` takes on for a log on which a trained graph model would take most of the time, and add little.
model:
  encoder:
    init_args:
      main: RP3beta
