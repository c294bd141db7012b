import torch.nn.functional as F
from torch import Tensor

from lightrec.losses.base import Loss
from lightrec.step import Average, Step


class Binary(Loss):
    """Cross-entropy: the mean over positives plus the mean over negatives, so both classes weigh the same."""

    def __init__(self, average: Average = "edge") -> None:
        """
        Args:
            average: edge for the mean over the batch; user for the mean within each user, then over users.
        """
        super().__init__()
        self.average = average

    def forward(self, step: Step) -> Tensor:
        rows = F.softplus(-step.positive_scores) + step.mean_over_negatives(F.softplus(step.negative_scores))
        return step.mean_over_rows(rows, self.average)
