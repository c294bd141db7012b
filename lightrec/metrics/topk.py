"""Torchmetrics over top-K lists.

Each takes one K and gives a number, or several and gives a dict such as {"recall@10": ..., "recall@20": ...}.
"""

from collections.abc import Sequence
from typing import Any, ClassVar

import torch
from torch import Tensor
from torchmetrics import Metric

from lightrec.errors import require
from lightrec.ops.membership import EntrySet
from lightrec.ops.precision import precise
from lightrec.ranking.accuracy import Accuracy


class _AtK(Metric):
    label: ClassVar[str]
    higher_is_better = True
    full_state_update = False

    def __init__(self, k: int | Sequence[int] = 20, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.single = isinstance(k, int)
        self.ks = [k] if isinstance(k, int) else list(k)
        require(self.ks and min(self.ks) > 0, f"K must be 1 or more, not {k}.")

    @property
    def names(self) -> list[str]:
        return [f"{self.label}@{k}" for k in self.ks]

    def _named(self, values: Tensor) -> Tensor | dict[str, Tensor]:
        return values[0] if self.single else dict(zip(self.names, values, strict=True))


class UserMeanAtK(_AtK):
    """A mean over the users who have held-out items, however they are batched."""

    total: Tensor
    users: Tensor

    def __init__(self, k: int | Sequence[int] = 20, **kwargs: Any) -> None:
        super().__init__(k, **kwargs)
        self.add_state("total", torch.zeros(len(self.ks), dtype=torch.float64), dist_reduce_fx="sum")
        self.add_state("users", torch.tensor(0), dist_reduce_fx="sum")

    def update(self, lists: Tensor, held_out: Tensor) -> None:
        """Count a batch of users.

        Args:
            lists: Each user's items, best first, (m, K or more). -1 marks an empty slot.
            held_out: The distinct pairs to be found, (2, n): a row of `lists`, and an item.
        """
        values = self.by_user(lists, held_out)
        self.total += values.sum(0).to(self.total.device)
        self.users += len(values)

    def by_user(self, lists: Tensor, held_out: Tensor) -> Tensor:
        """Return the values of the users who have held-out items, from `update`'s arguments: (those users, Ks)."""
        rows = torch.arange(len(lists), device=lists.device)[:, None]
        hits = EntrySet(held_out).contains(rows, lists)
        relevant = torch.bincount(held_out[0], minlength=len(lists))
        hits, relevant = hits[relevant > 0], relevant[relevant > 0]
        return torch.stack([Accuracy(self.label, k).by_user(hits, relevant) for k in self.ks], dim=1)

    def compute(self) -> Tensor | dict[str, Tensor]:
        return self._named(self.total / self.users.clamp(min=1))


class RecallAtK(UserMeanAtK):
    """The share of a user's held-out items that are in the top K.

    >>> RecallAtK(2)(torch.tensor([[7, 3]]), held_out=torch.tensor([[0, 0, 0, 0], [1, 2, 3, 4]])).item()
    0.25
    """

    label = "recall"


class NDCGAtK(UserMeanAtK):
    """Hits discounted by rank, over what a perfect list would get."""

    label = "ndcg"


class PrecisionAtK(UserMeanAtK):
    """The share of the K slots that hold a held-out item."""

    label = "precision"


class HitRateAtK(UserMeanAtK):
    """Whether any held-out item is in the top K."""

    label = "hit_rate"


class MRRAtK(UserMeanAtK):
    """One over the rank of the first hit, or 0 without one."""

    label = "mrr"


class CoverageAtK(_AtK):
    """The share of the catalogue that is in anyone's top K."""

    label = "coverage"
    listed: Tensor

    def __init__(self, num_items: int, k: int | Sequence[int] = 20, **kwargs: Any) -> None:
        super().__init__(k, **kwargs)
        self.add_state("listed", torch.zeros(len(self.ks), num_items, dtype=torch.uint8), dist_reduce_fx="max")

    def update(self, lists: Tensor, held_out: Tensor | None = None) -> None:
        for listed, k in zip(self.listed, self.ks, strict=True):
            items = lists[:, :k].to(listed.device)
            listed[items[items >= 0]] = 1

    def compute(self) -> Tensor | dict[str, Tensor]:
        return self._named(precise(self.listed).mean(1))
