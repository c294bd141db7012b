"""Graph filters on a user's history. Rn is the normalised users-by-items matrix, and V its leading right vectors."""

import logging
import math
from collections.abc import Callable

import torch
from torch import Tensor

from lightrec.errors import require
from lightrec.models.closed_form import ClosedForm, Pruning, Solution, check_pruning, kept_weights
from lightrec.ops import SparseMatrix
from lightrec.ops.components import without_small_components
from lightrec.ops.similarity import chained_product, pruned_product, sparse_product
from lightrec.ops.svd import truncated_svd
from lightrec.ops.topk import inner_products
from lightrec.ranking.rankers import HistoryRanker, Ranker

log = logging.getLogger(__name__)

_BYTES_PER_ENTRY = 64  # of the singular vectors, counting the solver's spare columns and its copies in float64
_MOST_EXACT_OPERATIONS = 2e11


class _Spectral(ClosedForm):
    def __init__(self, rank: int, alpha: float) -> None:
        super().__init__()
        require(rank > 0, f"rank must be 1 or more, not {rank}.")
        require(alpha >= 0, f"alpha must be 0 or more, not {alpha}.")
        self.rank, self.alpha = rank, alpha

    def solve(self) -> Solution:
        if not self.alpha:
            return {"vectors": self.graph.matrix.values.new_zeros(self.graph.num_items, 1)}
        return {"vectors": self._vectors(tolerance=1e-4)}

    def _vectors(self, tolerance: float) -> Tensor:
        size = min(self.graph.matrix.shape)
        self._require_memory(_BYTES_PER_ENTRY * size * min(self.rank, size), "Lower its rank.")
        _, vectors = truncated_svd(without_small_components(self.graph.normalized_matrix()), self.rank, tolerance)
        if vectors.shape[1] < self.rank:
            lowered = f"{type(self).__name__}'s rank was lowered from {self.rank} to {vectors.shape[1]}"
            log.info("%s, the rank of the graph's matrix.", lowered)
        return vectors

    def _factors(self) -> tuple[SparseMatrix, Tensor]:
        """Return Rn and V in one precision, since a run that was solved in float64 opens in float32."""
        matrix = self.graph.normalized_matrix()
        return matrix, self.solution["vectors"].to(matrix.values.dtype)

    def _degree_power(self, exponent: float) -> Tensor:
        """Return this power of each item's degree, and 0 for an item without edges: (items, 1)."""
        degrees = self.graph.weighted_degrees()[self.graph.num_users :, None].to(self.graph.matrix.values.dtype)
        return torch.where(degrees > 0, degrees**exponent, 0)


class GFCF(_Spectral):
    """GF-CF: one propagation over the item graph, plus its ideal low-pass filter (Shen et al., 2021)."""

    def __init__(self, rank: int = 256, alpha: float = 0.3) -> None:
        """
        Args:
            rank: How many singular vectors the low-pass filter keeps.
            alpha: The weight of the low-pass filter.
        """
        super().__init__(rank, alpha)

    def ranker(self) -> Ranker:
        matrix, vectors = self._factors()
        transposed = matrix.transposed()
        into, out_of = vectors * self._degree_power(-0.5), self.alpha * vectors * self._degree_power(0.5)

        def scores(history: SparseMatrix) -> Tensor:
            propagated = chained_product(transposed, matrix, history.dense_transposed())
            return propagated.T.add_(inner_products(history.multiply(into), out_of))

        return HistoryRanker(scores, is_linear=True)


class ChebyCF(_Spectral):
    """A Chebyshev filter over the item graph's whole spectrum, plus an ideal low-pass one (Kim et al., 2025)."""

    def __init__(
        self,
        order: int = 8,
        phi: float = 1.5,
        rank: int = 512,
        alpha: float = 0.2,
        beta: float = 0.4,
        neighbours: Pruning = None,
    ) -> None:
        """
        Args:
            order: The degree of the polynomial, K in the paper.
            phi: The flatness of the filter's plateau.
            rank: How many singular vectors the low-pass filter keeps.
            alpha: The weight of the low-pass filter.
            beta: The power of the item degrees that wrap both filters. A higher one favours popular items.
            neighbours: Fold the polynomial into the singular vectors and so many weights for each item, which ranks
                far faster. Null is exact, and auto is exact on a small log.
        """
        super().__init__(rank, alpha)
        require(order > 0 and phi > 0, "order and phi must be above 0.")
        check_pruning(neighbours)
        self.order, self.phi, self.beta, self.neighbours = order, phi, beta, neighbours

    def operations(self) -> float:
        if not self._kept:
            return super().operations()
        return float(self.graph.user_degrees.float().square().sum()) + self.graph.num_items**2

    def solve(self) -> Solution:
        """Solve the filter. Pruned, it is exact along the singular vectors, and is taken to be linear elsewhere."""
        if not (kept := self._kept):
            return super().solve()
        matrix, vectors = self.graph.normalized_matrix(), self._vectors(tolerance=1e-2)
        gram = pruned_product(matrix.transposed(), matrix, kept)
        squares = matrix.multiply(vectors).square().sum(0)
        slope = (self._response(squares.min()) - self._response(squares.new_zeros(()))) / squares.min()
        gains = self._response(squares) + self.alpha - slope * (gram.multiply(vectors) * vectors).sum(0)
        return {"vectors": vectors, "gains": gains, **dict(gram.with_values(slope * gram.values).named_buffers())}

    def coefficients(self) -> list[float]:
        """Return the polynomial's coefficients. As in the authors' code, its targets and nodes lie on two grids."""
        order = self.order
        grid = [round(math.cos((order - m) * math.pi / order), 3) for m in range(order + 1)]
        targets = [round(0.5 - math.copysign(abs(x) ** self.phi, x) / 2, 3) for x in grid]
        angles = [(order - m + 0.5) * math.pi / (order + 1) for m in range(order + 1)]
        sums = [
            sum(y * math.cos(k * angle) for y, angle in zip(targets, angles, strict=True)) for k in range(order + 1)
        ]
        return [total * (2 if k else 1) / (order + 1) for k, total in enumerate(sums)]

    def ranker(self) -> Ranker:
        before, after = self._degree_power(-self.beta), self._degree_power(self.beta)
        return HistoryRanker((self._folded if "gains" in self.solution else self._exact)(before, after), is_linear=True)

    def _folded(self, before: Tensor, after: Tensor) -> Callable[[SparseMatrix], Tensor]:
        gram, vectors, gains = (
            self._sparse_solution(),
            *(self.solution[name].to(after) for name in ("vectors", "gains")),
        )
        scales = before[:, 0].repeat_interleave(gram.row_lengths()).mul_(after[gram.columns, 0])
        weights, into = gram.with_values(scales.mul_(gram.values)), vectors * before * gains
        out_of = (vectors * after).T.contiguous().T  # for a product that runs user by user, as the sparse one does
        return lambda history: sparse_product(history, weights, onto=inner_products(history.multiply(into), out_of))

    def _exact(self, before: Tensor, after: Tensor) -> Callable[[SparseMatrix], Tensor]:
        matrix, vectors = self._factors()
        transposed, coefficients = matrix.transposed(), self.coefficients()
        while len(coefficients) > 2 and abs(coefficients[-1]) < 1e-9:  # the plateau is odd, so even terms vanish
            coefficients.pop()

        def scores(history: SparseMatrix) -> Tensor:
            history = history.with_values(history.values * before[history.columns, 0])
            earlier = history.dense_transposed()
            term = earlier - 2 * chained_product(transposed, matrix, earlier)
            total = (coefficients[0] * earlier).add_(term, alpha=coefficients[1])
            for coefficient in coefficients[2:]:
                propagated = chained_product(transposed, matrix, term)
                earlier, term = term, earlier.neg_().add_(term, alpha=2).sub_(propagated, alpha=4)
                total.add_(term, alpha=coefficient)
            return total.T.add_(inner_products(history.multiply(vectors), vectors), alpha=self.alpha).mul_(after.T)

        return scores

    def _response(self, squares: Tensor) -> Tensor:
        """Return what the polynomial multiplies a singular vector by, given its squared singular value."""
        angles = (1 - 2 * squares).clamp(-1, 1).acos()
        return torch.stack([weight * (k * angles).cos() for k, weight in enumerate(self.coefficients())]).sum(0)

    @property
    def _kept(self) -> int | None:
        return kept_weights(self.neighbours, is_large=super().operations() > _MOST_EXACT_OPERATIONS)
