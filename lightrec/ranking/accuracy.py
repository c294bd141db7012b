"""The formulas of the accuracy metrics, which both the torchmetrics and the choice of settings use.

Each takes hits by rank (m, n), each user's number of held-out items (m) and the metric's K. It returns what each user's
list is worth when it is cut after each rank: (m, n).
"""

from collections.abc import Callable
from dataclasses import dataclass

import torch
import torch.nn.functional as F
from torch import Tensor

from lightrec.ops.precision import precise


def _recall(hits: Tensor, relevant: Tensor, k: int) -> Tensor:
    return hits.cumsum(1) / relevant[:, None]


def _ndcg(hits: Tensor, relevant: Tensor, k: int) -> Tensor:
    discounts = 1 / torch.log2(_ranks(hits) + 1)
    return (hits * discounts).cumsum(1) / discounts.cumsum(0)[relevant.clamp(max=k) - 1, None]


def _precision(hits: Tensor, relevant: Tensor, k: int) -> Tensor:
    return hits.cumsum(1) / k


def _hit_rate(hits: Tensor, relevant: Tensor, k: int) -> Tensor:
    return hits.cummax(1).values


def _mrr(hits: Tensor, relevant: Tensor, k: int) -> Tensor:
    return (hits / _ranks(hits)).cummax(1).values


def _ranks(hits: Tensor) -> Tensor:
    return torch.arange(1, hits.shape[1] + 1, dtype=hits.dtype, device=hits.device)


_FORMULAS: dict[str, Callable[[Tensor, Tensor, int], Tensor]] = {
    "recall": _recall,
    "ndcg": _ndcg,
    "precision": _precision,
    "hit_rate": _hit_rate,
    "mrr": _mrr,
}


@dataclass(frozen=True)
class Accuracy:
    """An accuracy metric at one list length, such as recall@20."""

    label: str = "recall"
    k: int = 20

    @classmethod
    def named(cls, name: str) -> "Accuracy":
        """Return the metric of a name such as `ndcg@10`. Recall stands in for any other metric, such as coverage."""
        label, _, k = name.partition("@")
        return cls(label if label in _FORMULAS else "recall", int(k))

    def __str__(self) -> str:
        return f"{self.label}@{self.k}"

    def __call__(self, hits: Tensor, relevant: Tensor) -> float:
        """Return the mean over users, from their hits by rank (m, n) and their numbers of held-out items (m)."""
        return float(self.by_user(hits, relevant).mean())

    def by_user(self, hits: Tensor, relevant: Tensor) -> Tensor:
        """Return each user's value (m), from the hits by rank (m, n) and the numbers of held-out items (m)."""
        return self.by_depth(hits[:, : self.k], relevant)[:, -1]

    def by_depth(self, hits: Tensor, relevant: Tensor) -> Tensor:
        """Return each user's value for a list that is cut after each rank, up to K at least: (m, n or K)."""
        return _FORMULAS[self.label](F.pad(precise(hits), (0, max(self.k - hits.shape[1], 0))), relevant, self.k)


# Long lists have many hits, so this is steadier than any metric of short ones when close rivals are compared.
LONG_NDCG = Accuracy("ndcg", 100)
