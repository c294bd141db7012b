# In place of `default/solved`, for a catalogue too large to score whole. Its cost grows with the events alone.
model:
  encoder:
    init_args:
      main: {class_path: RP3beta, init_args: {neighbours: 30, history_length: 50}}
