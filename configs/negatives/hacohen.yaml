# Hacohen and Weinshall: from the easiest negatives, by a frozen teacher, to uniform ones.
# The teacher is popularity, unless you add --model.sampler.teacher EARLIER_RUN.
model:
  sampler: Hacohen
