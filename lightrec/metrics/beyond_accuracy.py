"""How much the lists lean on a few, popular items."""

import torch
from torch import Tensor

from lightrec.errors import require
from lightrec.metrics.base import Metric, RankedLists
from lightrec.ops.precision import precise


class Novelty(Metric):
    """The listed items' self-information, in bits: -log2 of the share of users who had each (Zhou et al., 2010)."""

    label = "novelty"

    def forward(self, lists: RankedLists) -> Tensor:
        users = (self.graph.user_degrees > 0).sum()
        return lists.mean_over_items((users / precise(self.graph.item_degrees).clamp(min=1)).log2())


class TailShare(Metric):
    """The share of a list that is from the long tail (Abdollahpouri et al., 2017)."""

    label = "tail_share"

    def __init__(self, head: float = 0.2) -> None:
        """
        Args:
            head: The share of the catalogue, by training popularity, that is not tail. Ties at its edge are tail.
        """
        super().__init__()
        require(0 < head < 1, f"head must lie between 0 and 1, not {head}.")
        self.head = head

    def forward(self, lists: RankedLists) -> Tensor:
        degrees = self.graph.item_degrees
        first_of_tail = degrees.sort(descending=True).values[int(self.head * len(degrees))]
        return lists.mean_over_items(degrees <= first_of_tail)


class Gini(Metric):
    """How unequally the catalogue's items are listed: 0 if all equally often, and near 1 if only a few ever are."""

    label = "gini"
    higher_is_better = False

    def forward(self, lists: RankedLists) -> Tensor:
        size = self.graph.num_items
        counts = precise(torch.bincount(lists.items[lists.items >= 0], minlength=size).sort().values)
        below_less_above = torch.arange(1 - size, size, 2, device=counts.device)
        return (below_less_above * counts).sum() / (size * counts.sum().clamp(min=1))
