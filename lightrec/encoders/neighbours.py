"""Neighbourhood models, pruned as in Elliot, the framework behind their published figures."""

from collections.abc import Callable
from functools import partial
from typing import Literal

import torch
from torch import Tensor

from lightrec.data import Graph
from lightrec.encoders.closed_form import ClosedForm, Solution
from lightrec.errors import require
from lightrec.newcomers import NearestUsers
from lightrec.ops import SparseMatrix
from lightrec.ops.similarity import largest_in_rows, sparse_product
from lightrec.ranking import HistoryRanker, Ranker

Similarity = Literal["cosine", "dot"]


class _Neighbours(ClosedForm):
    """The solution is a square sparse matrix of weights, which keeps the largest entries of each column."""

    def __init__(self, neighbours: int) -> None:
        super().__init__()
        require(neighbours > 0, f"neighbours must be 1 or more, not {neighbours}.")
        self.neighbours = neighbours

    def stored(self, columns: SparseMatrix) -> Solution:
        """The solution, from the matrix that has the weights' columns as its rows."""
        return dict(columns.transposed().named_buffers())

    def weights(self) -> SparseMatrix:
        saved = self.solution
        return SparseMatrix(saved["offsets"], saved["columns"], saved["values"], len(saved["offsets"]) - 1)

    def ranker(self) -> Ranker:
        return HistoryRanker(partial(sparse_product, right=self.weights()))


class _KNN(_Neighbours):
    def __init__(self, neighbours: int = 200, similarity: Similarity = "cosine") -> None:
        """
        Args:
            neighbours: How many neighbours each keeps, itself among them.
            similarity: dot counts what two have in common, and cosine divides that by the root of their degrees.
        """
        super().__init__(neighbours)
        self.similarity = similarity

    def nearest(self, matrix: SparseMatrix) -> Solution:
        """Among the rows of a binary matrix."""
        transposed, scale = matrix.transposed(), matrix.row_lengths().clamp(min=1).float().rsqrt()

        def similarities(rows: Tensor) -> Tensor:
            shared = sparse_product(matrix.take_rows(rows), transposed)
            return shared.mul_(scale).mul_(scale[rows, None]) if self.similarity == "cosine" else shared

        return self.stored(largest_in_rows(similarities, len(scale), self.neighbours, scale.device))


class ItemKNN(_KNN):
    """Scores an item by its similarity to those of its nearest items that the user has (Sarwar et al., 2001)."""

    def solve(self) -> Solution:
        return self.nearest(self.graph.matrix.transposed())


class UserKNN(_KNN):
    """Scores the items of the users who have this user among their nearest (Resnick et al., 1994)."""

    def solve(self) -> Solution:
        return self.nearest(self.graph.matrix)

    def ranker(self) -> Ranker:
        return _ByUsers(self.weights(), self.graph.matrix, self.neighbours)


class _ByUsers(Ranker):
    def __init__(self, weights: SparseMatrix, matrix: SparseMatrix, neighbours: int) -> None:
        self.weights, self.matrix, self.neighbours = weights, matrix, neighbours

    def scores(self, users: Tensor, history: SparseMatrix) -> Tensor:
        return sparse_product(self.weights.take_rows(users), self.matrix)

    def for_histories(self, graph: Graph) -> Callable[[SparseMatrix], Tensor]:
        """Nobody has a new user among their nearest, so that user's own nearest count instead."""
        nearest = NearestUsers(graph, self.neighbours)

        def scores(history: SparseMatrix) -> Tensor:
            users, weights = nearest(history)
            offsets = torch.arange(len(users) + 1, device=users.device) * users.shape[1]
            return sparse_product(
                SparseMatrix(offsets, users.flatten(), weights.flatten(), graph.num_users), self.matrix
            )

        return scores


class RP3beta(_Neighbours):
    """Random walks from item to user to item, with popular targets damped (Paudel et al., 2016)."""

    def __init__(self, neighbours: int = 200, alpha: float = 0.6, beta: float = 0.1, normalize: bool = True) -> None:
        """
        Args:
            neighbours: How many weights are kept in each row, and then in each column.
            alpha: The power of each step's chance.
            beta: The power of the target's degree that divides its weight.
            normalize: Whether each item's weights are scaled to add up to 1.
        """
        super().__init__(neighbours)
        self.alpha, self.beta, self.normalize = alpha, beta, normalize

    def solve(self) -> Solution:
        graph, degrees = self.graph, self.graph.item_degrees.clamp(min=1).float()
        users, items = graph.edges
        to_users = graph.matrix.with_values(degrees[items] ** -self.alpha).transposed()
        to_items = graph.matrix.with_values(graph.user_degrees[users] ** -self.alpha * degrees[items] ** -self.beta)

        def walks(rows: Tensor) -> Tensor:
            return sparse_product(to_users.take_rows(rows), to_items).scatter_(1, rows[:, None], 0)

        weights = largest_in_rows(walks, graph.num_items, self.neighbours, degrees.device)
        if self.normalize:
            sums = weights.multiply(degrees.new_ones(graph.num_items, 1))[:, 0]
            weights = weights.with_values(weights.values / sums.repeat_interleave(weights.row_lengths()))
        columns = weights.transposed()

        def dense_columns(rows: Tensor) -> Tensor:
            return columns.take_rows(rows).dense()

        return self.stored(largest_in_rows(dense_columns, graph.num_items, self.neighbours, degrees.device))
