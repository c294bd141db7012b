from collections.abc import Callable, Sequence
from functools import partial

import torch
from torch import Tensor

from lightrec.data.graph import Graph
from lightrec.errors import require
from lightrec.models.closed_form import Solution
from lightrec.models.tuned import Tuned
from lightrec.ops import SparseMatrix
from lightrec.ops.als import least_squares
from lightrec.ops.topk import inner_products
from lightrec.ranking.rankers import DotRanker, Ranker

_STEPS, _STEPS_FROM_ZERO = 3, 12


class IALS(Tuned):
    """Matrix factorisation by alternating least squares, with no gradients (Hu et al., 2008; Rendle et al., 2022)."""

    def __init__(
        self, dim: int = 64, unobserved: float | None = None, ridge: float | None = None, rounds: int = 15
    ) -> None:
        """
        Args:
            dim: The size of each vector.
            unobserved: The weight of every pair's pull towards 0, beside an edge's towards 1. Null has it chosen.
            ridge: The penalty on a vector, for each unit of weight that its pairs have. Null has it chosen.
            rounds: How often each side is solved.
        """
        super().__init__(unobserved=unobserved, ridge=ridge)
        require(dim > 0 and rounds > 0, "dim and rounds must be 1 or more.")
        self.dim, self.rounds = dim, rounds

    def candidates(self) -> dict[str, Sequence[float]]:
        return {"unobserved": (0.03, 0.003, 0.01, 0.1, 0.3), "ridge": (0.003, 0.0015, 0.006, 0.012, 0.025)}

    def operations(self) -> float:
        ranking = self.graph.num_users * self.graph.num_items
        return self.dim * (40 * self.rounds * self.graph.num_edges + 2 * ranking)

    def solve(self) -> Solution:
        self._require_memory(32 * self.graph.num_nodes * self.dim, "Lower dim.")
        by_user, users = self.graph.weighted_matrix(), None
        by_item, generator = by_user.transposed(), torch.Generator().manual_seed(0)
        items = torch.randn(self.graph.num_items, self.dim, generator=generator).to(by_user.values) / self.dim**0.5 / 10
        for _ in range(self.rounds):
            users = self._solved(by_user, items, users, _STEPS)
            items = self._solved(by_item, users, items, _STEPS)
        return {"users": self._solved(by_user, items, users, _STEPS), "items": items}

    def ranker(self) -> Ranker:
        users, items = self.solution["users"], self.solution["items"]
        return _Factors(users, items, partial(self._solved, others=items, start=None, steps=_STEPS_FROM_ZERO))

    def _solved(self, edges: SparseMatrix, others: Tensor, start: Tensor | None, steps: int) -> Tensor:
        unobserved = self.setting("unobserved")
        ridges = self.setting("ridge") * (edges.row_lengths().to(others.dtype) + unobserved * len(others))
        return least_squares(edges, others, unobserved, ridges, start, steps)


class _Factors(DotRanker):
    """A new user's vector is solved for, as every other was."""

    def __init__(self, users: Tensor, items: Tensor, solve: Callable[[SparseMatrix], Tensor]) -> None:
        super().__init__(users, items)
        self.solve = solve

    def for_histories(self, graph: Graph) -> Callable[[SparseMatrix], Tensor]:
        return lambda history: inner_products(self.solve(history), self.item_vectors)
