"""A fitted model beside the baselines, on the held-out edges: what the results, the report and W&B all draw on."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import torch

from lightrec.data.batches import sample_sizes
from lightrec.data.dataset import Dataset
from lightrec.data.events import HELD_OUT, HeldOutPart
from lightrec.encoders import BuyAgain, Model, Popular, RecentlyViewed, Trending
from lightrec.metrics.base import Metric
from lightrec.metrics.evaluation import Evaluation, directions, is_blind_to_validation
from lightrec.ranking.accuracy import Accuracy
from lightrec.ranking.fallback import Fallback
from lightrec.ranking.rankers import Ranker
from lightrec.ranking.validation import Validation
from lightrec.support import budget

# What the reader is told in place of a score.
NO_HISTORIES = "No {} user has an earlier event, so every model would give them the same list, and there is no score."

# The pairs of keys in the results that part the held-out edges in two, and what the reader is told of each.
KINDS = (
    {"repeat": "repeats", "explore": "items new to the user"},
    {"touched": "items touched before", "untouched": "untouched items"},
)

_SAMPLE_LENGTH = 10


@dataclass(frozen=True)
class Sample:
    """One user's training items, list and held-out items, as ids. The first are shuffled, so any few are typical."""

    user: str
    history: list[str]
    recommended: list[str]
    held_out: set[str]


class HeldOutResults:
    """The evaluations of a model and of the baselines, by held-out part. `part` is the last that has a score."""

    def __init__(
        self,
        ranker: Ranker,
        dataset: Dataset,
        metric: Accuracy,
        ks: Sequence[int],
        extra: Sequence[Metric] = (),
        most: int | dict[HeldOutPart, int] | None = None,
    ) -> None:
        """With `most`, as in data.scored_users, a part is scored on a fixed sample of so many users."""
        self.dataset, self.k, self.directions, self.most = dataset, max(ks), directions(ks, extra), sample_sizes(most)

        def evaluations(of: Ranker, as_trained: bool = False) -> dict[HeldOutPart, Evaluation]:
            return {
                part: Evaluation.of(of, dataset, part, ks, extra, as_trained, self.most.get(part)) for part in HELD_OUT
            }

        self.model = evaluations(ranker)
        is_blind, rivals = is_blind_to_validation(ranker, dataset), baselines(dataset, metric, ranker.fallback)
        self.baselines = {name: evaluations(baseline, is_blind) for name, baseline in rivals}
        self.unscored = [part for part in HELD_OUT if self.model[part].is_impersonal]
        scored = [part for part in HELD_OUT if dataset.edges[part].numel() and part not in self.unscored]
        self.part: HeldOutPart | None = scored[-1] if scored else None

    @cached_property
    def metrics(self) -> dict[str, Any]:
        """Return the metrics of the model and of the baselines, as results.json holds them."""
        rivals = {name: self._metrics(evaluations) for name, evaluations in self.baselines.items()}
        results = {**self._metrics(self.model), "baselines": rivals}
        for part, evaluation in self.model.items():
            if part not in self.unscored and (by_age := evaluation.by_age())["new_items"]:
                alone = {"among_new_items": evaluation.among_new_items()} if "item" in self.dataset.features else {}
                for kind, means in (by_age | alone).items():
                    results.setdefault(kind, {})[part] = means
        if self.part:
            results["strongest_baseline"] = strongest_baseline(results, self.part, f"recall@{self.k}")
        if sampled := {part: most for part, most in self.most.items() if len(self.dataset.scored_users(part)) > most}:
            results["scored_users"] = sampled
        return results | ({"unscored": self.unscored} if self.unscored else {})

    def _metrics(self, evaluations: dict[HeldOutPart, Evaluation]) -> dict[str, Any]:
        metrics: dict[str, Any] = {
            part: {} if part in self.unscored else of.compute() for part, of in evaluations.items()
        }
        for part, evaluation in evaluations.items():
            kinds = evaluation.by_kind() if self.dataset.repeats else {}
            for kind, means in (kinds | (evaluation.by_touch() if self.dataset.types.auxiliary else {})).items():
                metrics.setdefault(kind, {})[part] = {} if part in self.unscored else means
        return metrics

    def samples(self, count: int) -> list[Sample]:
        """Return the lists of users spread evenly from the less to the more active, whatever their hits."""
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
    """Return the best baseline's `name` and `value`, and the model's `lead`, which is negative where it loses."""
    values = {name: of[part][metric] for name, of in results["baselines"].items()}
    name = max(values, key=lambda name: direction * values[name])
    return {
        "name": name,
        "part": part,
        "metric": metric,
        "value": values[name],
        "lead": direction * (results[part][metric] - values[name]),
    }


def baselines(
    dataset: Dataset, metric: Accuracy, fallback: Fallback, serving: Dataset | None = None
) -> Iterator[tuple[str, Ranker]]:
    """Yield each baseline's preset and ranker, at its best settings on the validation edges.

    Args:
        fallback: The model's own, which the baselines share but for the users' attributes.
        serving: A refit's data, to rank from in place of `dataset`.
    """
    models: dict[str, Model] = {"popular": Popular()}
    models |= {"trending": Trending()} if dataset.graph.histories.times is not None else {}
    models |= {"buy-again": BuyAgain()} if dataset.repeats else {}
    models |= {"recently-viewed": RecentlyViewed()} if dataset.types.auxiliary else {}
    validation = Validation.of(dataset, metric, fallback)
    for name, model in models.items():
        model.setup(dataset.graph)
        with budget.until(None):  # or a baseline would be left untuned, and flatter the model
            model.calibrate(validation)
        model.setup((serving or dataset).graph)
        ranker = model.ranker_with()
        ranker.fallback = replace(fallback, attribute_ridge=None)
        yield name, ranker
