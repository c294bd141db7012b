"""Products of two sparse matrices, and the largest entries of each row: what neighbourhood models are made of."""

from collections.abc import Callable, Sequence

import torch
from torch import Tensor

from lightrec.ops.sparse import SparseMatrix
from lightrec.ops.topk import top_k

_ENTRIES_PER_CHUNK = 2**21
_ENTRIES_IN_BETWEEN = 2**25


def sparse_product(left: SparseMatrix, right: SparseMatrix) -> Tensor:
    """A few rows `left` (m, k) times `right` (k, n), as a dense (m, n) tensor."""
    product = right.values.new_zeros(left.shape[0], right.shape[1])
    rows, inner = left.entries()
    lengths = (right.offsets[inner + 1] - right.offsets[inner]).long()
    # Each entry on the left brings in a whole row on the right, so take a bounded number of those at a time.
    sizes = (lengths.cumsum(0) // _ENTRIES_PER_CHUNK).unique_consecutive(return_counts=True)[1].tolist()
    pieces = (part.split(sizes) for part in (rows * right.shape[1], inner, left.values.to(product.dtype)))
    for starts, picked, weights in zip(*pieces, strict=True) if sizes else ():
        terms = right.take_rows(picked)
        owners = torch.repeat_interleave(terms.offsets.diff(), output_size=len(terms.columns))
        places = starts.index_select(0, owners).add_(terms.columns)
        product.view(-1).index_add_(0, places, weights.index_select(0, owners).mul_(terms.values))
    return product


def chained_product(outer: SparseMatrix, inner: SparseMatrix, dense: Tensor) -> Tensor:
    """`outer` (m, k) times `inner` (k, n) times `dense` (n, d), in bounded memory however large k is: (m, d)."""
    chunks = dense.split(max(_ENTRIES_IN_BETWEEN // inner.shape[0], 1), dim=1)
    products = [outer.multiply(inner.multiply(chunk)) for chunk in chunks]
    return products[0] if len(products) == 1 else torch.cat(products, dim=1)


def row_chunks(size: int, device: torch.device) -> Sequence[Tensor]:
    """The row numbers of a square matrix, as many at a time as are cheap to hold densely."""
    return torch.arange(size, device=device).split(max(_ENTRIES_PER_CHUNK // size, 1))


def largest_in_rows(dense_rows: Callable[[Tensor], Tensor], size: int, k: int, device: torch.device) -> SparseMatrix:
    """The k largest positive entries of each row of a square matrix that is never held whole.

    `dense_rows` turns row numbers (m) into those rows (m, size). Ties go to the lower column.
    """
    lengths, columns, values = [], [], []
    for rows in row_chunks(size, device):
        best_columns, best = top_k(dense_rows(rows), k)
        lengths.append((kept := best > 0).sum(1))
        columns.append(best_columns[kept].int())
        values.append(best[kept])
    offsets = torch.cat([lengths[0].new_zeros(1), *lengths]).cumsum(0)
    return SparseMatrix(offsets, torch.cat(columns), torch.cat(values), size)
