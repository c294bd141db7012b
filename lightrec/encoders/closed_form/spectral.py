"""Graph filters on a user's history. Rn is the normalised users-by-items matrix, and V its leading right vectors."""

import logging
import math

import torch
from torch import Tensor

from lightrec.encoders.closed_form.base import ClosedForm, Solution
from lightrec.errors import require
from lightrec.ops import SparseMatrix
from lightrec.ops.similarity import chained_product
from lightrec.ops.svd import truncated_svd
from lightrec.ops.topk import inner_products
from lightrec.ranking.rankers import HistoryRanker, Ranker

log = logging.getLogger(__name__)

_BYTES_PER_ENTRY = 64  # of the singular vectors, counting the solver's spare columns and its copies in float64


class _Spectral(ClosedForm):
    def __init__(self, rank: int, alpha: float) -> None:
        super().__init__()
        require(rank > 0, f"rank must be 1 or more, not {rank}.")
        require(alpha >= 0, f"alpha must be 0 or more, not {alpha}.")
        self.rank, self.alpha = rank, alpha

    def solve(self) -> Solution:
        if not self.alpha:
            return {"vectors": self.graph.matrix.values.new_zeros(self.graph.num_items, 1)}
        size = min(self.graph.matrix.shape)
        self._require_memory(_BYTES_PER_ENTRY * size * min(self.rank, size), "Lower its rank.")
        _, vectors = truncated_svd(self.graph.normalized_matrix(), self.rank)
        if vectors.shape[1] < self.rank:
            lowered = f"{type(self).__name__}'s rank was lowered from {self.rank} to {vectors.shape[1]}"
            log.info("%s, the rank of the graph's matrix.", lowered)
        return {"vectors": vectors}

    def _factors(self) -> tuple[SparseMatrix, Tensor]:
        """Rn and V, in one precision: a run that was solved in float64 opens in float32."""
        matrix = self.graph.normalized_matrix()
        return matrix, self.solution["vectors"].to(matrix.values.dtype)

    def _degree_power(self, exponent: float) -> Tensor:
        """Of each item's degree, and 0 for an item without edges: (items, 1)."""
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

        return HistoryRanker(scores)


class ChebyCF(_Spectral):
    """A Chebyshev filter over the item graph's whole spectrum, plus an ideal low-pass one (Kim et al., 2025)."""

    def __init__(
        self, order: int = 8, phi: float = 1.5, rank: int = 512, alpha: float = 0.2, beta: float = 0.4
    ) -> None:
        """
        Args:
            order: The degree of the polynomial, K in the paper.
            phi: The flatness of the filter's plateau.
            rank: How many singular vectors the low-pass filter keeps.
            alpha: The weight of the low-pass filter.
            beta: The power of the item degrees that wrap both filters. A higher one favours popular items.
        """
        super().__init__(rank, alpha)
        require(order > 0 and phi > 0, "order and phi must be above 0.")
        self.order, self.phi, self.beta = order, phi, beta

    def coefficients(self) -> list[float]:
        """As in the authors' code, which takes its targets from another grid than the nodes that it fits them to."""
        order = self.order
        grid = [round(math.cos((order - m) * math.pi / order), 3) for m in range(order + 1)]
        targets = [round(0.5 - math.copysign(abs(x) ** self.phi, x) / 2, 3) for x in grid]
        angles = [(order - m + 0.5) * math.pi / (order + 1) for m in range(order + 1)]
        sums = [
            sum(y * math.cos(k * angle) for y, angle in zip(targets, angles, strict=True)) for k in range(order + 1)
        ]
        return [total * (2 if k else 1) / (order + 1) for k, total in enumerate(sums)]

    def ranker(self) -> Ranker:
        matrix, vectors = self._factors()
        transposed, coefficients = matrix.transposed(), self.coefficients()
        before, after = self._degree_power(-self.beta), self._degree_power(self.beta)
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

        return HistoryRanker(scores)
