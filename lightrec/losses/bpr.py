import torch.nn.functional as F
from torch import Tensor

from lightrec.losses.base import Loss
from lightrec.step import Average, Step


class BPR(Loss):
    """Bayesian personalised ranking: a positive should outscore its user's negatives (Rendle et al., 2009)."""

    def __init__(self, average: Average = "edge") -> None:
        """
        Args:
            average: edge for the mean over the batch; user for the mean within each user, then over users.
        """
        super().__init__()
        self.average = average

    def forward(self, step: Step) -> Tensor:
        pairs = F.softplus(step.negative_scores - step.positive_scores[:, None])
        return step.mean_over_rows(step.mean_over_negatives(pairs), self.average)
