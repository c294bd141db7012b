from torch import Tensor

from lightrec.losses.base import CosineLoss
from lightrec.step import Step


class Triplet(CosineLoss):
    """FaceNet's hinge on squared distances between unit vectors (Schroff et al., 2015)."""

    def __init__(self, margin: float = 0.2) -> None:
        """
        Args:
            margin: How much farther a negative should be, in squared distance. That is twice a cosine margin.
        """
        super().__init__()
        self.margin = margin

    def forward(self, step: Step) -> Tensor:
        hinges = (2 * (step.negative_scores - step.positive_scores[:, None]) + self.margin).relu()
        return step.mean_over_negatives(hinges).mean()
