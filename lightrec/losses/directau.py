import math

import torch
import torch.nn.functional as F
from torch import Tensor

from lightrec.errors import require
from lightrec.losses.base import Loss
from lightrec.step import Step


class DirectAU(Loss):
    """Aligns each user with the positive, and spreads users and items evenly over the sphere (Wang et al., 2022)."""

    uses_negatives = False

    def __init__(self, gamma: float = 1.0, group_size: int = 256) -> None:
        """
        Args:
            gamma: The weight of uniformity beside alignment.
            group_size: Uniformity is taken among about so many rows at a time, as its cost is their square.
        """
        super().__init__()
        require(gamma >= 0 and group_size > 1, "gamma must be 0 or more, and group_size 2 or more.")
        self.gamma, self.group_size = gamma, group_size

    def forward(self, step: Step) -> Tensor:
        users, items = (F.normalize(of.float(), dim=1) for of in (step.user_vectors, step.positive_vectors))
        alignment = (users - items).square().sum(1).mean()
        if len(users) == 1:
            return alignment
        size = len(users) // max(len(users) // self.group_size, 1)
        groups = torch.stack([users, items]).unfold(1, size, size).mT  # the few rows left over are only aligned
        return alignment + self.gamma * _uniformity(groups).mean()


def _uniformity(vectors: Tensor) -> Tensor:
    """The log of the mean of exp(-2 |x - y|^2) over the pairs of each group of unit vectors: (..., n, d) to (...)."""
    size = vectors.shape[-2]
    kernel = (4 * vectors @ vectors.mT).exp()
    others = 1 - torch.eye(size, device=vectors.device)
    return (kernel * others).sum((-2, -1)).log() - 4 - math.log(size * (size - 1))
