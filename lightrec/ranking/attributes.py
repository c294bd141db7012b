"""The popular items among users of like attributes, for a user without a history."""

import torch
from torch import Tensor

from lightrec.data.graph import Graph
from lightrec.data.trends import decay
from lightrec.ops import SparseMatrix
from lightrec.ops.ridge import LowRankInverse, with_constant
from lightrec.ops.topk import top_k
from lightrec.ranking.accuracy import Accuracy

_RIDGES = (3.0, 30.0, 300.0, 3000.0)
_MOST_USERS, _USERS_AT_ONCE = 2048, 128
_LEAST_GAIN = 1.02


class AttributeModel:
    """A ridge regression from users' features to their items, in which older events weigh less."""

    def __init__(self, graph: Graph, users: Tensor, half_life: float | None) -> None:
        """Fit the regression on these training users (m), with events that halve in worth in so many days."""
        assert graph.user_features is not None
        self.features = with_constant(graph.user_features.take_rows(users))
        self.inverse = LowRankInverse.of(self.features)
        self.by_item = _recent_items(graph, users, half_life).transposed()

    def scores(self, features: SparseMatrix, ridge: float) -> Tensor:
        """Score every item for the users who have these features (m, features): (m, items)."""
        weights = self.features.multiply(self.inverse.times(with_constant(features).dense_transposed(), ridge))
        return self.by_item.multiply(weights).T


def best_ridge(graph: Graph, half_life: float | None, metric: Accuracy) -> float | None:
    """Choose the penalty on a held-out fifth of the training users, or None unless it clearly beats one common list."""
    assert graph.user_features is not None
    users = ((graph.user_degrees > 0) & (graph.user_features.row_lengths() > 0)).nonzero()[:, 0]
    users = users[torch.randperm(len(users), generator=torch.Generator().manual_seed(0))]
    held_out, kept = users.tensor_split([min(len(users) // 5, _MOST_USERS)])
    if not len(held_out):
        return None
    model, totals = AttributeModel(graph, kept, half_life), torch.zeros(1 + len(_RIDGES))
    common = model.by_item.multiply(graph.matrix.values.new_ones(len(kept), 1)).T
    for chunk in held_out.split(_USERS_AT_ONCE):
        wanted, features = _recent_items(graph, chunk, half_life).dense(), graph.user_features.take_rows(chunk)
        scores = [common.expand_as(wanted), *(model.scores(features, ridge) for ridge in _RIDGES)]
        hits = (wanted.gather(1, top_k(of, metric.k)[0]) for of in scores)
        totals += len(chunk) * torch.tensor([metric(of, graph.user_degrees[chunk]) for of in hits])
    return _RIDGES[totals[1:].argmax()] if totals[1:].max() > _LEAST_GAIN * totals[0] else None


def _recent_items(graph: Graph, users: Tensor, half_life: float | None) -> SparseMatrix:
    histories = graph.histories[users]
    worth = decay(histories, graph.histories.end, half_life or torch.inf)
    return SparseMatrix.from_repeats(histories.users, histories.items, (len(users), graph.num_items), worth, "amax")
