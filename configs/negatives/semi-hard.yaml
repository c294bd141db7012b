# FaceNet: of 16 uniform candidates, the hardest that still scores below the positive.
model:
  sampler: SemiHard
