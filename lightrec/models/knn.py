from collections.abc import Callable
from typing import Literal

import torch
from torch import Tensor

from lightrec.data.graph import Graph
from lightrec.models.closed_form import Solution
from lightrec.models.neighbours import Neighbours
from lightrec.ops import SparseMatrix
from lightrec.ops.similarity import largest_in_rows, sparse_product
from lightrec.ranking.fold_in import NearestUsers
from lightrec.ranking.rankers import Ranker

Similarity = Literal["cosine", "dot"]


class _KNN(Neighbours):
    def __init__(self, neighbours: int = 200, similarity: Similarity = "cosine") -> None:
        """
        Args:
            neighbours: How many neighbours each keeps, itself among them.
            similarity: dot counts what two have in common, and cosine divides that by the root of their degrees.
        """
        super().__init__(neighbours)
        self.similarity = similarity

    def _nearest(self, matrix: SparseMatrix) -> Solution:
        """Find each row's nearest rows in a binary matrix."""
        transposed, scale = matrix.transposed(), matrix.row_lengths().clamp(min=1).float().rsqrt()

        def similarities(rows: Tensor) -> Tensor:
            shared = sparse_product(matrix.take_rows(rows), transposed)
            return shared.mul_(scale).mul_(scale[rows, None]) if self.similarity == "cosine" else shared

        return self._stored(largest_in_rows(similarities, len(scale), self.neighbours, scale.device))


class ItemKNN(_KNN):
    """Scores an item by its similarity to those of its nearest items that the user has (Sarwar et al., 2001)."""

    def solve(self) -> Solution:
        return self._nearest(self.graph.matrix.transposed())


class UserKNN(_KNN):
    """Scores the items of the users who have this user among their nearest (Resnick et al., 1994)."""

    def solve(self) -> Solution:
        return self._nearest(self.graph.matrix)

    def ranker(self) -> Ranker:
        return _ByUsers(self._sparse_solution(), self.graph.matrix, self.neighbours)


class _ByUsers(Ranker):
    def __init__(self, weights: SparseMatrix, matrix: SparseMatrix, neighbours: int) -> None:
        self.weights, self.matrix, self.neighbours = weights, matrix, neighbours

    def scores(self, users: Tensor, history: SparseMatrix) -> Tensor:
        return sparse_product(self.weights.take_rows(users), self.matrix)

    def for_histories(self, graph: Graph) -> Callable[[SparseMatrix], Tensor]:
        """Score by a new user's own nearest users, since nobody has that user among their nearest."""
        nearest = NearestUsers(graph, self.neighbours)

        def scores(history: SparseMatrix) -> Tensor:
            users, weights = nearest(history)
            offsets = torch.arange(len(users) + 1, device=users.device) * users.shape[1]
            return sparse_product(
                SparseMatrix(offsets, users.flatten(), weights.flatten(), graph.num_users), self.matrix
            )

        return scores
