"""The popular items among users of like attributes, for a user without a history."""

import torch
from torch import Tensor

from lightrec.data.graph import Graph
from lightrec.data.trends import decay
from lightrec.ops import SparseMatrix
from lightrec.ops.ridge import LowRankInverse, with_constant
from lightrec.ops.topk import top_k

_RIDGES = (3.0, 30.0, 300.0, 3000.0)
_MOST_USERS, _USERS_AT_ONCE, _LIST_LENGTH = 2048, 128, 20
_LEAST_GAIN = 1.02


class AttributeModel:
    """A ridge regression from users' features to their items, which weigh as they do in the trend."""

    def __init__(self, graph: Graph, users: Tensor) -> None:
        """Fitted on these training users."""
        assert graph.user_features is not None
        self.features = with_constant(graph.user_features.take_rows(users))
        self.inverse, self.by_item = LowRankInverse.of(self.features), _recent_items(graph, users).transposed()

    def scores(self, features: SparseMatrix, ridge: float) -> Tensor:
        """(m, features) to (m, items)."""
        weights = self.features.multiply(self.inverse.times(with_constant(features).dense_transposed(), ridge))
        return self.by_item.multiply(weights).T


def best_ridge(graph: Graph) -> float | None:
    """By Recall on a fifth of the training users, left out. None unless it clearly beats one list for all."""
    assert graph.user_features is not None
    users = ((graph.user_degrees > 0) & (graph.user_features.row_lengths() > 0)).nonzero()[:, 0]
    users = users[torch.randperm(len(users), generator=torch.Generator().manual_seed(0))]
    held_out, kept = users.tensor_split([min(len(users) // 5, _MOST_USERS)])
    if not len(held_out):
        return None
    model, recalls = AttributeModel(graph, kept), torch.zeros(1 + len(_RIDGES))
    common = model.by_item.multiply(torch.ones(len(kept), 1)).T
    for chunk in held_out.split(_USERS_AT_ONCE):
        wanted, features = _recent_items(graph, chunk).dense(), graph.user_features.take_rows(chunk)
        scores = [common.expand_as(wanted), *(model.scores(features, ridge) for ridge in _RIDGES)]
        shares = wanted / graph.user_degrees[chunk, None]
        recalls += torch.stack([shares.gather(1, top_k(of, _LIST_LENGTH)[0]).sum() for of in scores])
    return _RIDGES[recalls[1:].argmax()] if recalls[1:].max() > _LEAST_GAIN * recalls[0] else None


def _recent_items(graph: Graph, users: Tensor) -> SparseMatrix:
    histories = graph.histories[users]
    worth = decay(histories, graph.histories.end, graph.trend_half_life or torch.inf)
    return SparseMatrix.from_repeats(histories.users, histories.items, (len(users), graph.num_items), worth, "amax")
