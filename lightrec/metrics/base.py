"""The interface of metrics that a config names."""

from abc import abstractmethod
from dataclasses import dataclass
from typing import ClassVar

from torch import Tensor

from lightrec.ops.precision import precise
from lightrec.plugin import Plugin


@dataclass(frozen=True)
class RankedLists:
    """The top K of the m users who have held-out items.

    Attributes:
        users: User rows, (m).
        items: Item rows, best first, (m, K). -1 marks an empty slot.
        hits: True at a held-out item, (m, K).
        held_out_counts: How many held-out items each user has, (m).
    """

    users: Tensor
    items: Tensor
    hits: Tensor
    held_out_counts: Tensor

    def top(self, k: int) -> "RankedLists":
        return RankedLists(self.users, self.items[:, :k], self.hits[:, :k], self.held_out_counts)

    def mean_over_items(self, values: Tensor) -> Tensor:
        """Each list's mean of a value that every item has (items), or 0 for an empty list: (m)."""
        is_filled = self.items >= 0
        return precise(values[self.items]).where(is_filled, 0).sum(1) / is_filled.sum(1).clamp(min=1)


class Metric(Plugin):
    """Judges top-K lists. Training popularity is `self.graph.item_degrees`.

    Attributes:
        label: Its name in results and flags, in lower case: `map` gives `map@20`.
        higher_is_better: The way in which early stopping, `tune` and `compare` read it.
    """

    kind = "metric"
    label: ClassVar[str]
    higher_is_better: ClassVar[bool] = True

    @abstractmethod
    def forward(self, lists: RankedLists) -> Tensor:
        """Each user's value (m), of which the mean is taken, or else one number for all the lists together."""
