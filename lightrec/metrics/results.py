"""A fitted model beside popularity, on the held-out edges: what the results, the report and W&B all draw on."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import torch

from lightrec.data.dataset import Dataset
from lightrec.data.events import HELD_OUT, HeldOutPart
from lightrec.metrics.evaluation import Evaluation
from lightrec.ranking.rankers import Ranker, popularity

_SAMPLE_LENGTH = 10


@dataclass(frozen=True)
class Sample:
    """One user's training items, list and held-out items, as ids. The first are shuffled, so any few are typical."""

    user: str
    history: list[str]
    recommended: list[str]
    held_out: set[str]


class HeldOutResults:
    """Attributes are per held-out part. `part` is the last that has edges, and so the one to judge by."""

    def __init__(self, ranker: Ranker, dataset: Dataset, ks: Sequence[int]) -> None:
        self.ranker, self.dataset, self.k = ranker, dataset, max(ks)
        self.model = {part: Evaluation.of(ranker, dataset, part, ks) for part in HELD_OUT}
        self.popular = {part: Evaluation.of(popularity(dataset.graph), dataset, part, ks) for part in HELD_OUT}
        filled = [part for part in HELD_OUT if dataset.edges[part].numel()]
        self.part: HeldOutPart | None = filled[-1] if filled else None

    def metrics(self) -> dict[str, Any]:
        """As results.json holds them."""
        model, popular = ({str(part): of[part].compute() for part in HELD_OUT} for of in (self.model, self.popular))
        return {**model, "popular": popular}

    def samples(self, count: int) -> list[Sample]:
        """Users spread evenly from the less to the more active, whatever their hits."""
        dataset, graph, evaluation = self.dataset, self.dataset.graph, self.model[self.part or "test"]
        has_held_out = evaluation.held_out.row_lengths() > 0
        candidates = ((graph.user_degrees > 0) & (has_held_out | (self.part is None))).nonzero()[:, 0]
        by_activity = candidates[graph.user_degrees[candidates].argsort(stable=True)]
        users = torch.cat([group[len(group) // 2 :][:1] for group in by_activity.tensor_split(count)])
        lists = evaluation.top_items(users, _SAMPLE_LENGTH)
        samples = []
        for user, items in zip(users[:, None], lists, strict=True):
            history = graph.matrix.take_rows(user).columns
            history = history[torch.randperm(len(history), generator=torch.Generator().manual_seed(0))]
            held_out = set(dataset.items.at(evaluation.held_out.take_rows(user).columns))
            ids = (dataset.items.at(rows).to_list() for rows in (history, items[items >= 0]))
            samples.append(Sample(dataset.users.at(user)[0], next(ids), next(ids), held_out))
        return samples
