"""The evaluation protocol: rank every item, hide what was seen, and look for the held-out edges."""

from collections.abc import Sequence
from typing import Any, Self

import torch
from torch import Tensor

from lightrec.data.batches import UserBatches
from lightrec.data.dataset import Dataset
from lightrec.data.events import HeldOutPart
from lightrec.metrics.topk import CoverageAtK, HitRateAtK, MRRAtK, NDCGAtK, PrecisionAtK, RecallAtK
from lightrec.ops.membership import EntrySet
from lightrec.ranking import Query, Ranker
from lightrec.ranking.lists import top_items

USER_MEANS: dict[str, Any] = {metric.label: metric for metric in (RecallAtK, NDCGAtK, PrecisionAtK, HitRateAtK, MRRAtK)}


class Evaluation:
    """One ranker against one held-out part, a batch of users at a time."""

    def __init__(
        self, ranker: Ranker, dataset: Dataset, part: HeldOutPart, ks: Sequence[int], shared: bool = False
    ) -> None:
        """`shared` says that every process of a distributed fit has one, for some of the users."""
        self.ranker, self.graph, self.k = ranker, dataset.graph, max(ks)
        device = self.graph.edges.device
        self.everyone, self.held_out = Query.of_dataset(dataset, part), dataset.matrix(part).to(device)
        self.metrics = [metric.to(device) for metric in _metrics(len(dataset.items), ks, sync_on_compute=shared)]
        self._batches: list[tuple[Tensor, Tensor]] = []

    @classmethod
    def of(cls, ranker: Ranker, dataset: Dataset, part: HeldOutPart, ks: Sequence[int]) -> Self:
        """A finished evaluation, of every user who has edges in the part."""
        evaluation = cls(ranker, dataset, part, ks)
        for users in UserBatches(dataset, part):
            evaluation.update(users.to(dataset.graph.edges.device))
        return evaluation

    def update(self, users: Tensor) -> None:
        lists = self.top_items(users, self.k)
        held_out = self.held_out.take_rows(users).entries()
        for metric in self.metrics:
            metric.update(lists, held_out)
        self._batches.append((users, lists))

    def top_items(self, users: Tensor, k: int) -> Tensor:
        """The lists (m, k) by which these users (m) are judged."""
        return top_items(self.ranker, self.everyone[users], k).items

    def compute(self) -> dict[str, float]:
        """Every metric at every K, or nothing if no user was evaluated."""
        metrics = self.metrics if self._batches else ()
        return {name: float(value) for metric in metrics for name, value in metric.compute().items()}

    def by_kind(self) -> dict[str, dict[str, float]]:
        """The same lists' means, on held-out items that their user had had (`repeat`) and on the rest (`explore`)."""
        if not self._batches:
            return {"repeat": {}, "explore": {}}
        users, lists = self.lists()
        rows, items = held_out = self.held_out.take_rows(users).entries()
        known = self.everyone.known
        is_repeat = EntrySet(torch.stack([known.users, known.items])).contains(users[rows], items)
        means = {}
        for kind, pairs in {"repeat": held_out[:, is_repeat], "explore": held_out[:, ~is_repeat]}.items():
            values = [
                (metric.names, metric.by_user(lists, pairs))
                for metric in self.metrics[: len(USER_MEANS)]
                if pairs.numel()
            ]
            means[kind] = {
                name: mean for names, of in values for name, mean in zip(names, of.mean(0).tolist(), strict=True)
            }
        return means

    @property
    def is_impersonal(self) -> bool:
        """Whether there are held-out users, and none has a history. Every model then gives the same lists."""
        judged = self.held_out.row_lengths() > 0
        return bool(judged.any() and not self.everyone.histories.lengths[judged].any())

    def lists(self) -> tuple[Tensor, Tensor]:
        """The users so far (m), and their items (m, K)."""
        users, lists = zip(*self._batches, strict=True)
        return torch.cat(users), torch.cat(lists)

    def by_user(self, label: str, k: int) -> Tensor:
        """One of the `USER_MEANS`, for each of those users: (m)."""
        users, lists = self.lists()
        return USER_MEANS[label](k).by_user(lists[:, :k], self.held_out.take_rows(users).entries())[:, 0]


def evaluate(ranker: Ranker, dataset: Dataset, part: HeldOutPart, ks: Sequence[int]) -> dict[str, float]:
    """Every metric at every K, or nothing if the part has no edges."""
    return Evaluation.of(ranker, dataset, part, ks).compute()


def metric_names(ks: Sequence[int]) -> list[str]:
    return [name for metric in _metrics(0, ks) for name in metric.names]


def _metrics(num_items: int, ks: Sequence[int], **settings: Any) -> list[Any]:
    return [*(metric(ks, **settings) for metric in USER_MEANS.values()), CoverageAtK(num_items, ks, **settings)]
