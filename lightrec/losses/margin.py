import torch
from torch import Tensor, nn

from lightrec.data.graph import Graph
from lightrec.losses.base import CosineLoss
from lightrec.step import Step


class Margin(CosineLoss):
    """Keeps positives inside a learnt distance and negatives outside it (Wu et al., 2017)."""

    def __init__(self, margin: float = 0.2, boundary: float = 1.2, nu: float = 0.0, per_user: bool = False) -> None:
        """
        Args:
            margin: How far from the boundary both should stay.
            boundary: Where the boundary starts, as a distance between unit vectors.
            nu: The strength of a penalty on the boundary's size.
            per_user: Whether each user also learns an offset to the boundary.
        """
        super().__init__()
        self.margin, self.nu, self.per_user = margin, nu, per_user
        self.boundary = nn.Parameter(torch.tensor(float(boundary)))

    def setup(self, graph: Graph) -> None:
        super().setup(graph)
        if self.per_user and not hasattr(self, "offsets"):
            self.offsets = nn.Parameter(torch.zeros(graph.num_users, device=graph.edges.device))

    def forward(self, step: Step) -> Tensor:
        boundary = self.boundary + self.offsets.index_select(0, step.users)[:, None] if self.per_user else self.boundary
        valid = step.negatives.valid
        triples = torch.ones_like(step.negative_scores) if valid is None else valid
        too_far = (_distance(step.positive_scores[:, None]) - boundary + self.margin).relu() * triples
        too_near = (boundary - _distance(step.negative_scores) + self.margin).relu()
        active = too_far.count_nonzero() + too_near.count_nonzero()
        total = (too_far + too_near + self.nu * boundary * triples).sum()
        return total * (active > 0) / active.clamp(min=1)


def _distance(cosines: Tensor) -> Tensor:
    return ((2 - 2 * cosines.float()).relu() + 1e-8).sqrt()
