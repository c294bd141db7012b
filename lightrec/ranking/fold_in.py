"""Fold-in: what training says about a user whom it never saw, from that user's items alone."""

from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor

from lightrec.data.graph import Graph
from lightrec.ops import SparseMatrix
from lightrec.ops.similarity import sparse_product
from lightrec.ops.topk import top_k

_MOST_ROWS_FITTED = 50_000
_SIMILARITIES_AT_ONCE = 2**23
_RIDGES = torch.logspace(-6, 0, 13, dtype=torch.float64)


class LinearMap(NamedTuple):
    """A ridge regression with an intercept."""

    centre: Tensor
    weights: Tensor
    mean: Tensor

    @classmethod
    def fitted(cls, inputs: Tensor, targets: Tensor) -> "LinearMap":
        """Fit the regression from inputs (n, p) to targets (n, d)."""
        step = -(-len(inputs) // _MOST_ROWS_FITTED)
        inputs, targets = inputs[::step].float(), targets[::step].float()
        centre, mean = inputs.mean(0), targets.mean(0)
        return cls(centre, _ridge_regression((inputs - centre).cpu(), (targets - mean).cpu()).to(mean.device), mean)

    def __call__(self, inputs: Tensor) -> Tensor:
        return (inputs - self.centre) @ self.weights + self.mean


class FoldIn:
    """A linear map from a history to a user vector, fitted to give the trained users their own vectors back.

    It reads only the encoder's output, so it serves any encoder and any scorer.
    """

    def __init__(self, user_vectors: Tensor, item_vectors: Tensor, graph: Graph) -> None:
        is_trained = graph.item_degrees > 0  # the others' vectors are noise
        self.item_vectors = item_vectors[: graph.num_items].float() * is_trained[:, None]
        self.item_scales = graph.item_degrees.clamp(min=1).float().rsqrt()
        trained = graph.user_degrees.nonzero()[:, 0]
        users = trained[:: -(-len(trained) // _MOST_ROWS_FITTED)]
        summaries = self._summaries(graph.weighted_matrix().take_rows(users))
        self.to_vectors = LinearMap.fitted(summaries, user_vectors[users])

    def __call__(self, history: SparseMatrix) -> Tensor:
        """Turn histories (m, items) into user vectors (m, d)."""
        return self.to_vectors(self._summaries(history))

    def _summaries(self, history: SparseMatrix) -> Tensor:
        """Return the mean of each history's item vectors, beside their sum as a graph layer weighs it: (m, 2d)."""
        lengths = history.row_lengths().clamp(min=1)[:, None]
        weighted = history.with_values(self.item_scales[history.columns]).multiply(self.item_vectors)
        return torch.cat([history.multiply(self.item_vectors) / lengths, weighted / lengths.sqrt()], dim=1)


class NearestUsers:
    """Finds the training users whose items are most like a history's, by cosine."""

    def __init__(self, graph: Graph, count: int) -> None:
        scales = graph.user_degrees[graph.edges[0]].float().rsqrt()
        self.users_of_items, self.count = graph.matrix.with_values(scales).transposed(), count

    def __call__(self, history: SparseMatrix) -> tuple[Tensor, Tensor]:
        """Return the rows of each history's (m, items) nearest users, and weights that sum to 1: both (m, count)."""
        rows = torch.arange(history.shape[0], device=history.values.device)
        chunks = map(history.take_rows, rows.split(max(_SIMILARITIES_AT_ONCE // self.users_of_items.shape[1], 1)))
        nearest = [top_k(sparse_product(chunk, self.users_of_items), self.count) for chunk in chunks]
        users, similarities = map(torch.cat, zip(*nearest, strict=True))
        return users, F.normalize(similarities, p=1, dim=1)


def _ridge_regression(inputs: Tensor, targets: Tensor) -> Tensor:
    """Fit weights (p, d) from centred inputs (n, p) to targets (n, d), at the ridge of least leave-one-out error."""
    left, values, right = torch.linalg.svd(inputs.double(), full_matrices=False)
    projected = left.T @ targets.double()
    ridges = _RIDGES * values.square().mean().clamp(min=1e-30)

    def error(ridge: Tensor) -> Tensor:
        kept = values.square() / (values.square() + ridge)
        misses = targets - left @ (kept[:, None] * projected)
        return (misses / (1 - left.square() @ kept)[:, None]).square().sum()

    ridge = min(ridges, key=error)
    return (right.T @ ((values / (values.square() + ridge))[:, None] * projected)).float()
