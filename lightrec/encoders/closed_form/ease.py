import torch

from lightrec.encoders.closed_form.base import ClosedForm, Solution
from lightrec.errors import require
from lightrec.ops.similarity import row_chunks, sparse_product
from lightrec.ranking.rankers import HistoryRanker, Ranker

_WORKSPACE_BYTES = 2**29


class EASE(ClosedForm):
    """Ridge regression of each item on all the others (Steck, 2019). It holds a dense items-by-items matrix."""

    def __init__(self, ridge: float = 200.0) -> None:
        """
        Args:
            ridge: The strength of the penalty on the weights, lambda in the paper.
        """
        super().__init__()
        require(ridge > 0, f"ridge must be above 0, not {ridge}.")
        self.ridge = ridge

    def operations(self) -> float:
        return self.graph.num_items**3 + 2 * self.graph.num_items * self.graph.num_edges

    def solve(self) -> Solution:
        matrix, size = self.graph.weighted_matrix(), self.graph.num_items
        remedy = "Drop rare items with --data.min_item_edges, or use --config rp3beta or gfcf."
        self._require_memory(4 * size**2 + _WORKSPACE_BYTES, remedy)
        transposed, weights = matrix.transposed(), matrix.values.new_empty(size, size)
        for rows in row_chunks(size, weights.device):
            weights[rows] = sparse_product(transposed.take_rows(rows), matrix)
        weights.diagonal().add_(self.ridge)
        # LAPACK works in place only on columns, and the matrix is its own transpose.
        columns, failed_at = weights.T, weights.new_zeros((), dtype=torch.int32)
        torch.linalg.cholesky_ex(columns, out=(columns, failed_at))
        require(not failed_at, f"A ridge of {self.ridge} is too small for this data in float32. Raise it.")
        torch.cholesky_inverse(columns, out=columns)
        return {"weights": weights.div_(-weights.diagonal().clone()).fill_diagonal_(0)}

    def ranker(self) -> Ranker:
        weights = self.solution["weights"]
        return HistoryRanker(lambda history: history.multiply(weights))
