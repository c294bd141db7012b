"""Products of two sparse matrices, and the largest entries of each row: what neighbourhood models are made of."""

import sys
from collections.abc import Callable, Sequence

import torch
import torch.nn.functional as F
from torch import Tensor

from lightrec.ops.sparse import SparseMatrix, owned_entries, torch_csr
from lightrec.ops.topk import top_entries, top_k
from lightrec.support.processes import divided
from lightrec.support.progress import tracked

_HAS_KERNEL = sys.platform == "linux" and torch.backends.mkl.is_available()  # for sparse times sparse to dense
_ENTRIES_PER_CHUNK = 2**21
_ENTRIES_IN_BETWEEN = 2**25
_ENTRIES_PER_SORT = 2**18
_COST_OF_SORTING = 24  # one term of `product_entries`, in entries of a dense row
_COST_OF_SCATTERING = 40  # one term of `sparse_product`, in terms of `multiply`


def sparse_product(left: SparseMatrix, right: SparseMatrix, onto: Tensor | None = None) -> Tensor:
    """A few rows `left` (m, k) times `right` (k, n), as a dense (m, n) tensor, or added `onto` one, which is spent."""
    product = right.values.new_zeros(left.shape[0], right.shape[1]) if onto is None else onto.contiguous()
    if left.shape[0] > 1 and _HAS_KERNEL and product.is_cpu and product.dtype == right.values.dtype == torch.float32:
        left = left.with_values(left.values.to(product.dtype))
        return torch.addmm(product, torch_csr(left), torch_csr(right), out=product)
    rows, inner = left.entries()
    sizes = [len(inner)]
    if left.shape[0] > 1:  # each entry on the left brings in a whole row on the right, so bound how many at a time
        lengths = (right.offsets[inner + 1] - right.offsets[inner]).long()
        sizes = (lengths.cumsum(0) // _ENTRIES_PER_CHUNK).unique_consecutive(return_counts=True)[1].tolist()
    pieces = (part.split(sizes) for part in (rows * right.shape[1], inner, left.values.to(product.dtype)))
    for starts, picked, weights in zip(*pieces, strict=True) if sizes else ():
        owners, entries = owned_entries(right.offsets, picked)
        places = starts.index_select(0, owners).add_(right.columns.index_select(0, entries))
        product.view(-1).index_add_(
            0, places, weights.index_select(0, owners).mul_(right.values.index_select(0, entries))
        )
    return product


def product_entries(left: SparseMatrix, right: SparseMatrix) -> SparseMatrix:
    """A few rows `left` (m, p) times `right` (p, n), as a sparse matrix and at a cost that does not grow with n."""
    rows, inner = left.entries()
    owners, entries = owned_entries(right.offsets, inner)
    terms = left.values.index_select(0, owners) * right.values.index_select(0, entries)
    pairs = rows.index_select(0, owners), right.columns.index_select(0, entries)
    return SparseMatrix.from_repeats(*pairs, (left.shape[0], right.shape[1]), terms)


def pruned_product(left: SparseMatrix, right: SparseMatrix, k: int, diagonal: bool = True) -> SparseMatrix:
    """The k largest positive entries of each row of `left` (m, p) times `right` (p, n), perhaps without the diagonal.

    A row is worked out densely or sparsely, whichever costs less.
    """
    size, pattern = right.shape[1], left.with_values(torch.ones_like(left.values).float())
    terms = pattern.multiply(right.row_lengths()[:, None])[:, 0]
    is_dense = terms * _COST_OF_SORTING > size

    def best(rows: Tensor) -> tuple[Tensor, ...]:
        if is_dense[rows[0]]:
            dense = sparse_product(left.take_rows(rows), right)
            return _positive(*top_k(dense if diagonal else dense.scatter_(1, rows[:, None], 0), k))
        product = product_entries(left.take_rows(rows), right)
        if not diagonal:
            product.values.masked_fill_(product.columns == rows.repeat_interleave(product.row_lengths()), 0)
        return _positive(*top_entries(product, k))

    dense, sparse = is_dense.nonzero()[:, 0], (~is_dense).nonzero()[:, 0]
    chunks = [*dense.split(max(_ENTRIES_PER_CHUNK // size, 1)), *_by_cost(sparse, terms[sparse] + k)]
    pruned = _stacked(divided(best, list(filter(len, chunks))), size)
    return pruned.take_rows(torch.cat([dense, sparse]).argsort()) if len(dense) and len(sparse) else pruned


def pruned_rows(matrix: SparseMatrix, k: int) -> SparseMatrix:
    """The k largest positive entries of each row."""
    lengths = matrix.row_lengths()
    chunks = _by_cost(torch.arange(len(lengths), device=lengths.device), lengths + k)
    return _stacked([_positive(*top_entries(matrix.take_rows(rows), k)) for rows in chunks], matrix.shape[1])


def _by_cost(rows: Tensor, costs: Tensor) -> Sequence[Tensor]:
    """Split rows into runs whose entries are few enough to be sorted within the cache."""
    runs = costs.long().cumsum(0) // _ENTRIES_PER_SORT
    return rows.split(runs.unique_consecutive(return_counts=True)[1].tolist()) if len(rows) else []


def _positive(columns: Tensor, values: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """Return each row's number of positive values (m, k), with the columns and the values of those."""
    return (kept := values > 0).sum(1), columns[kept].int(), values[kept]


def _stacked(chunks: list[tuple[Tensor, ...]], num_columns: int) -> SparseMatrix:
    lengths, columns, values = map(torch.cat, zip(*chunks, strict=True))
    chunks.clear()
    return SparseMatrix(F.pad(lengths.cumsum(0), (1, 0)), columns, values, num_columns)


def row_products(matrix: SparseMatrix) -> Tensor:
    """`matrix` (m, n) times its own transpose, as a dense (m, m) tensor."""
    size, transposed = matrix.shape[0], matrix.transposed()
    products = matrix.values.new_empty(size, size)
    pairs = transposed.row_lengths().float().square().sum()
    if _COST_OF_SCATTERING * pairs < size * (len(matrix.columns) + matrix.shape[1]):
        for rows in tracked(row_chunks(size, products.device)):
            products[rows] = sparse_product(matrix.take_rows(rows), transposed)
    else:
        at_once = max(_ENTRIES_IN_BETWEEN // max(matrix.shape), 1)
        for rows in tracked(torch.arange(size, device=products.device).split(at_once)):
            products[rows] = matrix.multiply(matrix.take_rows(rows).dense_transposed()).T
    return products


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
    return _stacked(divided(lambda rows: _positive(*top_k(dense_rows(rows), k)), row_chunks(size, device)), size)
