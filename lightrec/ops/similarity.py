"""Products of two sparse matrices, and the largest entries of each row: what neighbourhood models are made of."""

import sys
from collections.abc import Callable, Sequence

import torch
from torch import Tensor

from lightrec.ops.sparse import SparseMatrix, owned_entries, torch_csr
from lightrec.ops.topk import top_k

_HAS_KERNEL = sys.platform == "linux" and torch.backends.mkl.is_available()  # for sparse times sparse to dense
_ENTRIES_PER_CHUNK = 2**21
_ENTRIES_IN_BETWEEN = 2**25
_COST_OF_SCATTERING = 40  # one term of `sparse_product`, in terms of `multiply`


def sparse_product(left: SparseMatrix, right: SparseMatrix, onto: Tensor | None = None) -> Tensor:
    """A few rows `left` (m, k) times `right` (k, n), as a dense (m, n) tensor, or added `onto` one in place."""
    product = right.values.new_zeros(left.shape[0], right.shape[1]) if onto is None else onto
    if left.shape[0] > 1 and _HAS_KERNEL and product.is_cpu and product.dtype == right.values.dtype == torch.float32:
        left = left.with_values(left.values.to(product.dtype))
        return torch.addmm(product, torch_csr(left), torch_csr(right), out=product)
    flat, (row_stride, column_stride) = product.as_strided([product.numel()], [1]), product.stride()
    rows, inner = left.entries()
    sizes = [len(inner)]
    if left.shape[0] > 1:  # each entry on the left brings in a whole row on the right, so bound how many at a time
        lengths = (right.offsets[inner + 1] - right.offsets[inner]).long()
        sizes = (lengths.cumsum(0) // _ENTRIES_PER_CHUNK).unique_consecutive(return_counts=True)[1].tolist()
    pieces = (part.split(sizes) for part in (rows * row_stride, inner, left.values.to(product.dtype)))
    for starts, picked, weights in zip(*pieces, strict=True) if sizes else ():
        owners, entries = owned_entries(right.offsets, picked)
        places = starts.index_select(0, owners).add_(right.columns.index_select(0, entries), alpha=column_stride)
        flat.index_add_(0, places, weights.index_select(0, owners).mul_(right.values.index_select(0, entries)))
    return product


def pruned_product(left: SparseMatrix, right: SparseMatrix, k: int) -> SparseMatrix:
    """The k largest entries of each row of `left` (m, p) times `right` (p, n), at a cost that does not grow with n."""
    rows, inner = left.entries()
    owners, entries = owned_entries(right.offsets, inner)
    terms = left.values[owners] * right.values[entries]
    product = SparseMatrix.from_repeats(rows[owners], right.columns[entries], (left.shape[0], right.shape[1]), terms)
    rows, order = product.entries()[0], product.values.argsort(descending=True, stable=True)
    order = order[rows[order].argsort(stable=True)]
    kept = order[torch.arange(len(order), device=order.device) - product.offsets[rows] < k].sort().values
    return SparseMatrix.from_entries(rows[kept], product.columns[kept], product.shape, product.values[kept])


def history_product(history: SparseMatrix, weights: SparseMatrix) -> Tensor:
    """`sparse_product`, laid out item by item as other scores are, since adding unlike layouts is slow."""
    return sparse_product(history, weights, weights.values.new_zeros(weights.shape[1], history.shape[0]).T)


def row_products(matrix: SparseMatrix) -> Tensor:
    """`matrix` (m, n) times its own transpose, as a dense (m, m) tensor."""
    size, transposed = matrix.shape[0], matrix.transposed()
    products = matrix.values.new_empty(size, size)
    pairs = transposed.row_lengths().float().square().sum()
    if _COST_OF_SCATTERING * pairs < size * (len(matrix.columns) + matrix.shape[1]):
        for rows in row_chunks(size, products.device):
            products[rows] = sparse_product(matrix.take_rows(rows), transposed)
    else:
        for rows in torch.arange(size, device=products.device).split(max(_ENTRIES_IN_BETWEEN // max(matrix.shape), 1)):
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
    lengths, columns, values = [], [], []
    for rows in row_chunks(size, device):
        best_columns, best = top_k(dense_rows(rows), k)
        lengths.append((kept := best > 0).sum(1))
        columns.append(best_columns[kept].int())
        values.append(best[kept])
    offsets = torch.cat([lengths[0].new_zeros(1), *lengths]).cumsum(0)
    return SparseMatrix(offsets, torch.cat(columns), torch.cat(values), size)
