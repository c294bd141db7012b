"""Neighbourhood models, pruned as in Elliot, the framework behind their published results."""

from lightrec.errors import require
from lightrec.models.closed_form import ClosedForm, Solution
from lightrec.ops import SparseMatrix
from lightrec.ranking.rankers import ItemToItemRanker, Ranker


class Neighbours(ClosedForm):
    """A model whose solution is a square sparse matrix, which keeps the largest entries of each column."""

    def __init__(self, neighbours: int) -> None:
        super().__init__()
        require(neighbours > 0, f"neighbours must be 1 or more, not {neighbours}.")
        self.neighbours = neighbours

    def _stored(self, columns: SparseMatrix) -> Solution:
        """Return the solution, from the matrix that has the weights' columns as its rows."""
        return dict(columns.transposed().named_buffers())

    def ranker(self) -> Ranker:
        return ItemToItemRanker(self.graph, self._sparse_solution())
