"""The evaluation protocol: rank every item, hide what was seen, and look for the held-out edges."""

from collections.abc import Sequence
from typing import Any

from torch import Tensor

from lightrec.data import Dataset
from lightrec.data.batches import UserBatches
from lightrec.data.dataset import HeldOutPart
from lightrec.metrics.topk import CoverageAtK, HitRateAtK, MRRAtK, NDCGAtK, PrecisionAtK, RecallAtK
from lightrec.ranking import Ranker, top_items


class Evaluation:
    """One ranker against one held-out part, a batch of users at a time."""

    def __init__(self, ranker: Ranker, dataset: Dataset, part: HeldOutPart, ks: Sequence[int]) -> None:
        self.ranker, self.graph, self.k = ranker, dataset.graph, max(ks)
        device = self.graph.edges.device
        self.hidden, self.held_out = dataset.seen_before(part).to(device), dataset.matrix(part).to(device)
        self.metrics = [metric.to(device) for metric in _metrics(len(dataset.items), ks)]

    def update(self, users: Tensor) -> None:
        lists, _ = top_items(self.ranker, self.graph, users, self.hidden, self.k)
        held_out = self.held_out.take_rows(users).entries()
        for metric in self.metrics:
            metric.update(lists, held_out)

    def compute(self) -> dict[str, float]:
        return {name: float(value) for metric in self.metrics for name, value in metric.compute().items()}


def evaluate(ranker: Ranker, dataset: Dataset, part: HeldOutPart, ks: Sequence[int]) -> dict[str, float]:
    """Every metric at every K, or nothing if the part has no edges."""
    batches = UserBatches(dataset, part)
    if not len(batches):
        return {}
    evaluation = Evaluation(ranker, dataset, part, ks)
    for users in batches:
        evaluation.update(users.to(dataset.graph.edges.device))
    return evaluation.compute()


def metric_names(ks: Sequence[int]) -> list[str]:
    return [name for metric in _metrics(0, ks) for name in metric.names]


def _metrics(num_items: int, ks: Sequence[int]) -> list[Any]:
    means = [metric(ks) for metric in (RecallAtK, NDCGAtK, PrecisionAtK, HitRateAtK, MRRAtK)]
    return [*means, CoverageAtK(num_items, ks)]
