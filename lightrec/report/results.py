"""A fitted model beside the baselines, on the held-out edges: what the results, the report and W&B all draw on."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import torch

from lightrec.data.dataset import Dataset
from lightrec.data.events import HELD_OUT, HeldOutPart
from lightrec.encoders import BuyAgain, Trending
from lightrec.metrics.base import Metric
from lightrec.metrics.evaluation import Evaluation, directions
from lightrec.ranking.rankers import Ranker, popularity

# What the reader is told in place of a score.
NO_HISTORIES = "No {} user has an earlier event, so every model would give them the same list, and there is no score."

_SAMPLE_LENGTH = 10


@dataclass(frozen=True)
class Sample:
    """One user's training items, list and held-out items, as ids. The first are shuffled, so any few are typical."""

    user: str
    history: list[str]
    recommended: list[str]
    held_out: set[str]


class HeldOutResults:
    """`model` and each of `baselines` are per held-out part. `part`, the last with a score, is the one to judge by."""

    def __init__(self, ranker: Ranker, dataset: Dataset, ks: Sequence[int], extra: Sequence[Metric] = ()) -> None:
        self.dataset, self.k, self.directions = dataset, max(ks), directions(ks, extra)

        def evaluations(of: Ranker) -> dict[HeldOutPart, Evaluation]:
            return {
                part: Evaluation.of(of, dataset, part, ks, extra, is_baseline=of is not ranker) for part in HELD_OUT
            }

        self.model = evaluations(ranker)
        self.baselines = {name: evaluations(baseline) for name, baseline in baselines(dataset)}
        self.unscored = [part for part in HELD_OUT if self.model[part].is_impersonal]
        scored = [part for part in HELD_OUT if dataset.edges[part].numel() and part not in self.unscored]
        self.part: HeldOutPart | None = scored[-1] if scored else None

    def metrics(self) -> dict[str, Any]:
        """As results.json holds them."""
        rivals = {name: self._metrics(evaluations) for name, evaluations in self.baselines.items()}
        results = {**self._metrics(self.model), "popular": rivals["popular"], "baselines": rivals}
        for part, evaluation in self.model.items():
            if part not in self.unscored and (by_age := evaluation.by_age())["new_items"]:
                alone = {"among_new_items": evaluation.among_new_items()} if "item" in self.dataset.features else {}
                for kind, means in (by_age | alone).items():
                    results.setdefault(kind, {})[part] = means
        if self.part:
            results["strongest_baseline"] = strongest_baseline(results, self.part, f"recall@{self.k}")
        return results | ({"unscored": self.unscored} if self.unscored else {})

    def _metrics(self, evaluations: dict[HeldOutPart, Evaluation]) -> dict[str, Any]:
        metrics: dict[str, Any] = {
            part: {} if part in self.unscored else of.compute() for part, of in evaluations.items()
        }
        for part, evaluation in evaluations.items() if self.dataset.repeats else ():
            for kind, means in evaluation.by_kind().items():
                metrics.setdefault(kind, {})[part] = {} if part in self.unscored else means
        return metrics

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


def strongest_baseline(results: dict[str, Any], part: str, metric: str, direction: int = 1) -> dict[str, Any]:
    """Its `name` and `value`, and the model's `lead` over it, which is negative where the model loses."""
    values = {name: of[part][metric] for name, of in results["baselines"].items()}
    name = max(values, key=lambda name: direction * values[name])
    return {
        "name": name,
        "part": part,
        "metric": metric,
        "value": values[name],
        "lead": direction * (results[part][metric] - values[name]),
    }


def baselines(dataset: Dataset, serving: Dataset | None = None) -> Iterator[tuple[str, Ranker]]:
    """By preset, each at its best settings on the validation edges, and for a refit's data if that serves."""
    graph, final = dataset.graph, (serving or dataset).graph
    yield "popular", popularity(final)
    encoders = {"trending": Trending()} if graph.histories.times is not None else {}
    held_out = dataset.matrix("validation").to(graph.edges.device)
    users = ((held_out.row_lengths() > 0) & (graph.user_degrees > 0)).nonzero()[:, 0]
    for name, encoder in (encoders | ({"buy-again": BuyAgain()} if dataset.repeats else {})).items():
        encoder.setup(graph)
        if choice := encoder.calibrate(users, held_out):
            encoder.adopt(choice)
        encoder.setup(final)
        yield name, encoder.ranker()
