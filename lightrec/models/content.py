"""Ranking by items' features."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache

import torch
from torch import Tensor

from lightrec.data.graph import Graph
from lightrec.errors import require
from lightrec.models.closed_form import Solution
from lightrec.models.tuned import Tuned
from lightrec.ops import SparseMatrix
from lightrec.ops.ridge import LowRankInverse, with_constant
from lightrec.ops.similarity import chained_product
from lightrec.ops.sparse import sums_by_key
from lightrec.ops.topk import top_k
from lightrec.ranking import Query, Ranker
from lightrec.ranking.query import chunk_size
from lightrec.ranking.rankers import QueryRanker
from lightrec.ranking.validation import FitSummary, Validation

_MOST_USERS = 1500


class Content(Tuned):
    """A ridge regression from the items' features to each user's items. It ranks items that nobody has had."""

    unsolved = ("ridge", "spread", "power")
    reads_item_features = True

    def __init__(self, ridge: float | None = None, spread: float | None = None, power: float | None = None) -> None:
        """
        Args:
            ridge: The strength of the penalty, or null to have held-out items choose it.
            spread: A history is joined by the items of users who share some, at this weight less 1. Null likewise.
            power: Of each feature's sum over a history. Below 1, variety counts for more. Null likewise.
        """
        super().__init__(ridge=ridge, spread=spread, power=power)
        self.accuracy_on_new_items: Tensor | None = None

    def setup(self, graph: Graph) -> None:
        require(graph.item_features is not None, "Content needs the items' features. Add --data.items_path.")
        super().setup(graph)

    def candidates(self) -> dict[str, Sequence[float]]:
        return {"ridge": [30.0, 1.0, 8.0, 100.0, 500.0, 1e4], "spread": [1.0, 2.0, 4.0], "power": [1.0, 0.7]}

    def operations(self) -> float:
        return len(self._features.values)

    def solve(self) -> Solution:
        return _inverse(self._features, self.graph.item_degrees > 0)._asdict()

    def scorer(self) -> Callable[[Query], Tensor]:
        return self.ranker().answer

    def ranker(self) -> Ranker:
        return self.ranker_with()

    def ranker_with(self, extra: SparseMatrix | None = None) -> Ranker:
        model = _Model.of(self._features, self.graph.matrix, LowRankInverse(**self.solution))
        settings = {name: self.setting(name) for name in self.unsolved}
        return _ContentRanker(
            self.graph, model, settings, self._features if extra is None else self._features.above(extra)
        )

    def calibrate(self, validation: Validation) -> FitSummary:
        """Choose the settings on a fifth of the training items, which play new ones.

        `accuracy_on_new_items` is then the metric on those, of a ranking of all items that is cut at each depth.
        """
        graph, metric, generator = self.graph, validation.metric, torch.Generator().manual_seed(0)
        is_trained = graph.item_degrees > 0
        is_new = (
            is_trained
            & (self._features.row_lengths() > 0)
            & (torch.rand(graph.num_items, generator=generator) < 0.2).to(is_trained.device)
        )
        known, wanted = (
            graph.matrix.with_values(of[graph.matrix.columns].to(graph.matrix.values)) for of in (~is_new, is_new)
        )
        counts = torch.cat([of.multiply(of.values.new_ones(graph.num_items, 1)) for of in (known, wanted)], dim=1)
        if not len(judged := (counts.amin(1) > 0).nonzero()[:, 0]):
            return {}
        chunks = judged[:: math.ceil(len(judged) / _MOST_USERS)].split(chunk_size(graph))
        model = _Model.of(self._features, known, _inverse(self._features, is_trained & ~is_new))

        def by_depth(settings: dict[str, float], items: Tensor) -> Tensor:
            """Return the metric of a ranking of these items, when it is cut at each depth."""
            features, hits = with_constant(self._features.take_rows(items)), []
            for chunk in chunks:
                histories = known.take_rows(chunk)
                scores = features.multiply(model.profiles(histories, **settings)).T
                scores.masked_fill_(histories.take_columns(items).dense() > 0, -torch.inf)
                lists, _ = top_k(scores, 5 * metric.k)
                is_wanted = wanted.take_rows(chunk).take_columns(items).dense()
                hits.append(is_wanted.gather(1, lists.clamp(min=0)) * (lists >= 0))
            return metric.by_depth(torch.cat(hits), counts[torch.cat(chunks), 1].long()).mean(0)

        @cache
        def among_new(*values: float) -> Tensor:
            return by_depth(dict(zip(self.unsolved, values, strict=True)), is_new.nonzero()[:, 0])

        best = {name: self.given[name] or self.candidates()[name][0] for name in self.unsolved}
        for name in 2 * self.open_settings:
            trials = ({**best, name: value} for value in self.candidates()[name])
            # The area under the curve is steadier than any one point of it.
            best = max(trials, key=lambda trial: float(among_new(*trial.values())[: 2 * metric.k].sum()))
        self.chosen, self.accuracy_on_new_items = best, by_depth(best, is_trained.nonzero()[:, 0])
        accuracy = round(float(among_new(*best.values())[metric.k - 1]), 4)
        return {"settings": best, "held-out items": {str(metric): accuracy}}

    @property
    def _features(self) -> SparseMatrix:
        assert self.graph.item_features is not None
        return self.graph.item_features


@dataclass(frozen=True)
class _Model:
    """The regression, with a random walk's two steps and the items' features `by_feature` (features + 1, items)."""

    to_users: SparseMatrix
    to_items: SparseMatrix
    by_feature: SparseMatrix
    inverse: LowRankInverse

    @classmethod
    def of(cls, features: SparseMatrix, edges: SparseMatrix, inverse: LowRankInverse) -> "_Model":
        users, items = edges.entries()

        def shares(ends: Tensor) -> Tensor:
            return edges.values / sums_by_key(ends, edges.values.float(), max(edges.shape)).clamp(min=1)[ends].to(
                edges.values
            )

        steps = edges.with_values(shares(items)), edges.with_values(shares(users)).transposed()
        return cls(*steps, with_constant(features).transposed(), inverse)

    def profiles(self, histories: SparseMatrix, ridge: float, spread: float, power: float) -> Tensor:
        """Return each user's weight for each feature, and for the constant: (features + 1, m)."""
        items = histories.dense_transposed()
        if spread > 1:
            items.add_(chained_product(self.to_items, self.to_users, items), alpha=spread - 1)
        sums = self.by_feature.multiply(items)
        return self.inverse.times(sums if power == 1 else sums.abs().pow_(power).copysign_(sums), ridge)


class _ContentRanker(QueryRanker):
    def __init__(self, graph: Graph, model: _Model, settings: dict[str, float], features: SparseMatrix) -> None:
        super().__init__(graph, self._scores)
        self.model, self.settings, self.inputs = model, settings, with_constant(features)

    def for_items(self, graph: Graph) -> Callable[[Tensor], Tensor]:
        """Score a history of each item alone, which may be a new one."""
        inverse, ridge = self.model.inverse, self.settings["ridge"]
        return lambda items: (
            self.inputs.multiply(inverse.times(self.inputs.take_rows(items).dense_transposed(), ridge)).T
        )

    def _scores(self, query: Query) -> Tensor:
        histories = (query.with_untrained or query.histories).matrix(self.graph.num_items)
        return self.inputs.multiply(self.model.profiles(histories, **self.settings)).T


def _inverse(features: SparseMatrix, is_fitted: Tensor) -> LowRankInverse:
    return LowRankInverse.of(with_constant(features.take_rows(is_fitted.nonzero()[:, 0])))
