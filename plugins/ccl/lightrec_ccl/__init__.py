"""SimpleX's loss."""

from torch import Tensor

from lightrec import CosineLoss, Step


class CCL(CosineLoss):
    """Cosine contrastive loss: only negatives above a margin count, so give it hundreds (Mao et al., 2021)."""

    def __init__(self, margin: float = 0.9, negative_weight: float = 150.0) -> None:
        """
        Args:
            margin: The cosine above which a negative is pushed away.
            negative_weight: The weight of the mean over the negatives.
        """
        super().__init__()
        self.margin, self.negative_weight = margin, negative_weight

    def forward(self, step: Step) -> Tensor:
        negatives = step.mean_over_negatives((step.negative_scores - self.margin).relu())
        return (1 - step.positive_scores + self.negative_weight * negatives).mean()
