"""The model that ranks for users without a history, whatever ranks for the others."""

import logging
import math
from dataclasses import dataclass
from typing import Self
from weakref import WeakKeyDictionary

import torch
from torch import Tensor

from lightrec.data.dataset import Dataset
from lightrec.data.graph import Graph
from lightrec.data.trends import half_lives, trend
from lightrec.ops import SparseMatrix
from lightrec.ops.topk import top_k
from lightrec.ranking.accuracy import Accuracy
from lightrec.ranking.attributes import AttributeModel, best_ridge
from lightrec.ranking.query import Query

log = logging.getLogger(__name__)

_MOST_USERS = 50_000
_ATTRIBUTE_MODELS: WeakKeyDictionary[Graph, dict[float | None, AttributeModel]] = WeakKeyDictionary()


@dataclass(frozen=True)
class Fallback:
    """Ranks by popularity, by the trend, or by what users with like attributes have had.

    Attributes:
        half_life: The half-life of the trend in days, or None for all-time popularity.
        attribute_ridge: The penalty of the regression on users' attributes, or None if attributes do not help.
    """

    half_life: float | None = None
    attribute_ridge: float | None = None

    @classmethod
    def chosen(cls, dataset: Dataset, metric: Accuracy) -> Self:
        """Choose the half-life on validation edges, and the penalty on held-out training users."""
        graph = dataset.graph
        half_life = None if graph.histories.times is None else _best_half_life(dataset, metric)
        if graph.user_features is None:
            return cls(half_life)
        ridge = best_ridge(graph, half_life, metric)
        outcome = "beat" if ridge else "do not beat"
        log.info("For users without a history, the user table's features %s one list for all.", outcome)
        return cls(half_life, ridge)

    def counts(self, query: Query) -> Tensor:
        """Return the scores that a user of whom nothing is known gets: (items)."""
        graph = query.graph
        if self.half_life is None:
            return graph.item_degrees
        return trend(query.known, graph.num_items, self.half_life)

    def scores(self, query: Query) -> Tensor:
        """Return scores for the query's users, of which only the rows of those without a history count: (m, items)."""
        graph, scores = query.graph, self.counts(query).float().repeat(len(query), 1)
        if query.attributes is not None and self.attribute_ridge:
            described = ((query.attributes.row_lengths() > 0) & (query.histories.lengths == 0)).nonzero()[:, 0]
            if len(described):
                if self.half_life not in (models := _ATTRIBUTE_MODELS.setdefault(graph, {})):
                    models[self.half_life] = AttributeModel(graph, graph.user_degrees.nonzero()[:, 0], self.half_life)
                features = query.attributes.take_rows(described)
                scores[described] = models[self.half_life].scores(features, self.attribute_ridge).float()
        return scores


def hits_of_one_list(scores: Tensor, held_out: SparseMatrix, k: int) -> Tensor:
    """Mark the held-out edges (m, items) that the top k of these scores (items) finds, by rank: (m, k or fewer)."""
    return held_out.take_columns(top_k(scores[None], k)[0][0]).dense()


def _best_half_life(dataset: Dataset, metric: Accuracy) -> float | None:
    """Return the half-life whose one list does best on validation edges, or None if no trend beats all-time counts."""
    graph = dataset.graph
    held_out = dataset.matrix("validation").to(graph.edges.device)
    if not len(users := held_out.row_lengths().nonzero()[:, 0]):
        return None
    held_out = held_out.take_rows(users[:: math.ceil(len(users) / _MOST_USERS)])

    def accuracy(half_life: float) -> float:
        scores = trend(graph.histories, graph.num_items, half_life)
        return metric(hits_of_one_list(scores, held_out, metric.k), held_out.row_lengths())

    best = max(half_lives(graph.histories), key=accuracy)
    return None if best == torch.inf else best
