"""What an edge's weight is worth to a solved model."""

from torch import Tensor

from lightrec.data.histories import Histories
from lightrec.ops import SparseMatrix

_LEAST, _MOST = 0.05, 15.0  # times the usual weight, so that no single row can decide a model


def usual_weight(histories: Histories, num_items: int) -> Tensor | None:
    """Return the median of the edges' weights above 0, or None if the log has no such weights."""
    if histories.weights is None:
        return None
    weights = _summed(histories, histories.weights, num_items)
    return weights[weights > 0].median() if (weights > 0).any() else None


def by_weight(matrix: SparseMatrix, histories: Histories, usual: Tensor | None) -> SparseMatrix:
    """Scale the entries (m, items) of these histories by log2(1 + weight / usual), which is 1 for a usual weight."""
    if usual is None or histories.weights is None:
        return matrix
    ratios = (_summed(histories, histories.weights, matrix.shape[1]) / usual).clamp(_LEAST, _MOST)
    return matrix.with_values(matrix.values * (1 + ratios).log2().to(matrix.values.dtype))


def _summed(histories: Histories, weights: Tensor, num_items: int) -> Tensor:
    shape = len(histories), num_items
    return SparseMatrix.from_repeats(histories.users, histories.items, shape, weights.float()).values
