"""Ridge regression on a sparse matrix, in memory that grows only linearly with its entries."""

from typing import NamedTuple

import torch
from torch import Tensor

from lightrec.ops.similarity import row_chunks, sparse_product
from lightrec.ops.sparse import SparseMatrix

EXACT_COLUMNS = 4096
_ROWS_PER_CHUNK = 1024


class GramInverse(NamedTuple):
    """(X'X + ridge I)^-1 for X (rows, n), in which only the h heaviest columns are correlated.

    The lighter ones, whose entries are small beside the ridge, count by their diagonal alone.

    Attributes:
        head: The heaviest columns, (h).
        block: The inverse among those, (h, h).
        diagonal: The inverse for the others, and 0 for those, (n).
    """

    head: Tensor
    block: Tensor
    diagonal: Tensor

    @classmethod
    def of(cls, inputs: SparseMatrix, ridge: float, exact: int = EXACT_COLUMNS) -> "GramInverse":
        squares = inputs.values.new_zeros(inputs.shape[1]).index_add_(0, inputs.columns, inputs.values.square())
        head = squares.argsort(descending=True, stable=True)[:exact]
        heavy = inputs.take_columns(head)
        by_column = heavy.transposed()
        chunks = row_chunks(len(head), head.device)
        gram = torch.cat([sparse_product(by_column.take_rows(columns), heavy) for columns in chunks]).double()
        gram.diagonal().add_(ridge)
        block = torch.cholesky_inverse(torch.linalg.cholesky(gram)).to(squares.dtype).contiguous()
        return cls(head, block, (1 / (squares + ridge)).index_fill_(0, head, 0))

    def times(self, rows: SparseMatrix) -> Tensor:
        """This times the transpose of a few `rows` (m, n): (n, m)."""
        light, heavy = self._products(rows)
        return light.dense_transposed().index_copy_(0, self.head, heavy.T)

    def pruned_times(self, rows: SparseMatrix, kept: int) -> SparseMatrix:
        """As `times`, for any number of rows. Each keeps its `kept` largest heavy entries, and light ones as large."""
        entries = []
        for chunk in torch.arange(rows.shape[0], device=self.head.device).split(_ROWS_PER_CHUNK):
            light, heavy = self._products(rows.take_rows(chunk))
            magnitudes, places = heavy.abs().topk(min(kept, len(self.head)), sorted=False)
            of_heavy = (self.head[places], chunk[:, None].expand_as(places), heavy.gather(1, places))
            entries.append([of[magnitudes > 0] for of in of_heavy])
            owners, columns = light.entries()
            is_large = light.values.abs() > magnitudes.amin(1)[owners]
            entries.append([of[is_large] for of in (columns, chunk[owners], light.values)])
        inputs, outputs, values = map(torch.cat, zip(*entries, strict=True))
        return SparseMatrix.from_entries(inputs, outputs, rows.shape[::-1], values)

    def _products(self, rows: SparseMatrix) -> tuple[SparseMatrix, Tensor]:
        """`rows` (m, n) times the diagonal, (m, n), and times the block, (m, h)."""
        light = rows.with_values(rows.values * self.diagonal[rows.columns])
        return light, rows.take_columns(self.head).multiply(self.block)
