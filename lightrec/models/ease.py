from collections.abc import Callable
from functools import partial

import torch
from torch import Tensor

from lightrec.data.weights import by_weight, usual_weight
from lightrec.errors import require
from lightrec.models.closed_form import ClosedForm, Pruning, Solution, check_pruning, kept_weights
from lightrec.ops import SparseMatrix
from lightrec.ops.ridge import from_columns, kernel_inverse, local_inverse, local_operations, through_kernel
from lightrec.ops.similarity import row_chunks, sparse_product
from lightrec.ranking.rankers import HistoryRanker, Ranker

_WORKSPACE_BYTES = 2**29
_MOST_EXACT = 10_000  # items, under `auto`; or else a third as many users, whose inverse is slower to rank with


class EASE(ClosedForm):
    """Ridge regression of each item on all the others (Steck, 2019).

    Exactly, it holds a dense matrix of items by items, or of users by users if they are far fewer.
    """

    reads_weights = True

    def __init__(self, ridge: float = 200.0, neighbours: Pruning = None) -> None:
        """
        Args:
            ridge: The strength of the penalty on the weights, lambda in the paper.
            neighbours: Solve blocks of related items, and keep so many weights for each item. Null is exact, and auto
                is exact up to 10,000 items.
        """
        super().__init__()
        require(ridge > 0, f"ridge must be above 0, not {ridge}.")
        check_pruning(neighbours)
        self.ridge, self.neighbours = ridge, neighbours

    def operations(self) -> float:
        if self._kept:
            return local_operations(self.graph.matrix)
        return self._size**3 + 2 * self._size * self.graph.num_edges

    def solve(self) -> Solution:
        usual = usual_weight(self.graph.histories, self.graph.num_items)
        return self._regression(self._matrix(usual)) | ({} if usual is None else {"usual_weight": usual})

    def _matrix(self, usual: Tensor | None) -> SparseMatrix:
        return by_weight(self.graph.weighted_matrix(), self.graph.histories, usual)

    def _regression(self, matrix: SparseMatrix) -> Solution:
        if self._kept:
            rows, values = local_inverse(matrix, self.ridge, self._kept)
            return dict(from_columns(rows[:, 1:], values[:, 1:] / -values[:, :1]).named_buffers())
        copies = 1 if matrix.values.is_cpu else 2  # CUDA does not invert in place
        remedy = "Set its neighbours to 200, or drop rare items with --data.min_item_edges."
        self._require_memory(4 * copies * self._size**2 + _WORKSPACE_BYTES, remedy)
        by_item = matrix.transposed()
        if self._size == self.graph.num_items:
            weights = kernel_inverse(by_item, self.ridge)
            return {"weights": weights.div_(-weights.diagonal().clone()).fill_diagonal_(0)}
        inverse = kernel_inverse(matrix, self.ridge)
        chunks = map(by_item.take_rows, row_chunks(self.graph.num_items, inverse.device))
        return {
            "kernel": inverse,
            "leverages": torch.cat([(of.multiply(inverse) * of.dense()).sum(1) for of in chunks]),
        }

    def ranker(self) -> Ranker:
        return HistoryRanker(self._scorer(self.solution), True, self.solution.get("usual_weight"))

    def _scorer(self, solution: Solution) -> Callable[[SparseMatrix], Tensor]:
        if "weights" in solution:
            return lambda history: history.multiply(solution["weights"])
        if "kernel" not in solution:
            return partial(sparse_product, right=self._sparse_solution())
        matrix = self._matrix(solution.get("usual_weight"))
        by_item, leverages = matrix.transposed(), solution["leverages"].to(matrix.values.dtype)

        def scores(history: SparseMatrix) -> Tensor:
            fitted, (rows, items) = through_kernel(history, matrix, by_item, solution["kernel"]), history.entries()
            fitted[rows, items] -= history.values * leverages[items]  # no item may predict itself
            return fitted.div_(1 - leverages)

        return scores

    @property
    def _size(self) -> int:
        """The side of the exact inverse. That of the users is slower to rank with, so it must be much the smaller."""
        users, items = self.graph.matrix.shape
        return users if 2 * users <= items else items

    @property
    def _kept(self) -> int | None:
        return kept_weights(
            self.neighbours, is_large=self.graph.num_items > _MOST_EXACT and self._size > _MOST_EXACT / 3
        )
