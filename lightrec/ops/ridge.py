"""Ridge regression on a sparse matrix X (rows, n): the inverse of X'X + ridge I, whole and in forms that scale."""

import math
from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor

from lightrec.errors import require
from lightrec.ops.locality import local_columns
from lightrec.ops.precision import precise
from lightrec.ops.similarity import row_products
from lightrec.ops.sparse import SparseMatrix
from lightrec.ops.svd import truncated_svd
from lightrec.ops.topk import top_k
from lightrec.support.processes import divided
from lightrec.support.progress import tracked

EXACT_COLUMNS, SKETCHED_COLUMNS = 4096, 1024
_ROWS_PER_CHUNK = 1024
_LOCAL_OPERATIONS, _LEAST_CONTEXT = 1.7e11, 1024  # columns times the square of a context's size
_BLOCKS_PER_CONTEXT = 4


def kernel_inverse(matrix: SparseMatrix, ridge: float) -> Tensor:
    """(M M' + ridge I)^-1 for `matrix` M (m, n), in the memory of the result alone on a CPU: (m, m)."""
    factor = _cholesky(row_products(matrix), ridge)
    return torch.cholesky_inverse(factor, out=factor).T


def through_kernel(rows: SparseMatrix, inputs: SparseMatrix, by_column: SparseMatrix, inverse: Tensor) -> Tensor:
    """A few `rows` (m, n) times (X'X + ridge I)^-1 X'X, from X, X' and X's `kernel_inverse`: (m, n).

    By Woodbury's identity that is X' (X X' + ridge I)^-1 X, which is small where X has few rows.
    """
    return by_column.multiply(inverse.to(inputs.values.dtype) @ inputs.multiply(rows.dense_transposed())).T


def local_inverse(inputs: SparseMatrix, ridge: float, kept: int) -> tuple[Tensor, Tensor]:
    """About each column of (X'X + ridge I)^-1: the rows and values of its diagonal entry and its `kept` next largest.

    Columns that share rows are solved as a block, exactly, within a context of the columns most tied to them. This is
    the sparse approximation of Steck (2019), with clusters for blocks. Both results are (n, kept + 1).
    """
    size, by_column, context_size = inputs.shape[1], inputs.transposed(), _context_size(inputs.shape[1])
    width, counts = min(kept + 1, context_size), by_column.row_lengths().clamp(min=1)

    def solved(block: Tensor) -> tuple[Tensor, Tensor]:
        shares = inputs.values.new_zeros(size, 1).index_put_((block,), 1 / counts[block, None].to(inputs.values.dtype))
        ties = by_column.multiply(inputs.multiply(shares))[:, 0] / counts.sqrt()
        context = torch.cat([ties.index_fill_(0, block, -1).topk(context_size - len(block)).indices, block])
        inverse = _last_rows_of_inverse(_cholesky(row_products(by_column.take_rows(context)), ridge), len(block))
        magnitudes = inverse.abs().float()
        magnitudes.diagonal(context_size - len(block)).fill_(torch.finfo(torch.float32).max)
        places, _ = top_k(magnitudes, width)
        return context[places].int(), inverse.gather(1, places)

    order = local_columns(inputs)
    blocks = order.split(size if context_size == size else context_size // _BLOCKS_PER_CONTEXT)
    rows, values = (torch.cat(of)[order.argsort()] for of in zip(*divided(solved, blocks), strict=True))
    return rows, values


def local_operations(inputs: SparseMatrix) -> float:
    """Roughly the arithmetic of `local_inverse`."""
    return inputs.shape[1] * _context_size(inputs.shape[1]) ** 2


def from_columns(rows: Tensor, values: Tensor) -> SparseMatrix:
    """The square matrix that has, in each of its n columns, these `values` in these `rows`: both (n, k)."""
    kept = values != 0
    offsets = F.pad(kept.sum(1).cumsum(0), (1, 0))
    return SparseMatrix(offsets, rows[kept], values[kept], len(rows)).transposed()


def _context_size(columns: int) -> int:
    return min(max(int(math.sqrt(_LOCAL_OPERATIONS / columns)), _LEAST_CONTEXT), EXACT_COLUMNS, columns)


def _cholesky(products: Tensor, ridge: float) -> Tensor:
    """Of `products` + ridge I, in place. LAPACK does that only by columns, and the matrix is its own transpose."""
    products.diagonal().add_(ridge)
    factor, failed_at = products.T, products.new_zeros((), dtype=torch.int32)
    torch.linalg.cholesky_ex(factor, out=(factor, failed_at))
    require(not failed_at, f"A ridge of {ridge} is too small for this data in float32. Raise it.")
    return factor


def _last_rows_of_inverse(factor: Tensor, count: int) -> Tensor:
    """Of a matrix with this lower Cholesky `factor` (n, n), in half the time of any other rows: (count, n)."""
    corner = factor[-count:, -count:]
    identity = torch.eye(count, dtype=factor.dtype, device=factor.device)
    halfway = F.pad(torch.linalg.solve_triangular(corner, identity, upper=False), (0, 0, len(factor) - count, 0))
    return torch.linalg.solve_triangular(factor.T, halfway, upper=True).T


def with_constant(inputs: SparseMatrix) -> SparseMatrix:
    """With a last column that is constant. It is below 1, or it would drown the others in an SVD."""
    rows, columns = inputs.shape
    wider = inputs.with_one_more(inputs.columns.new_full((rows,), columns), columns + 1)
    wider.values[wider.offsets[1:] - 1] = 0.25
    return wider


class LowRankInverse(NamedTuple):
    """(X'X + ridge I)^-1 for any ridge, from X's leading singular vectors (n, r) and their squared values (r).

    It is exact for up to a thousand columns. Beyond the leading directions, the ridge alone counts.
    """

    vectors: Tensor
    squares: Tensor

    @classmethod
    def of(cls, inputs: SparseMatrix) -> "LowRankInverse":
        size = min(inputs.shape)
        values, vectors = truncated_svd(
            inputs.with_values(inputs.values.float()), size if size <= 1000 else 256, tolerance=1e-3
        )
        return cls(vectors, values.square())

    def times(self, dense: Tensor, ridge: float) -> Tensor:
        """(n, m) to (n, m)."""
        vectors, kept = self.vectors.to(dense), (self.squares / (self.squares + ridge)).to(dense)
        return torch.addmm(dense, vectors, kept[:, None] * (vectors.T @ dense), beta=1 / ridge, alpha=-1 / ridge)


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
        gram = precise(row_products(inputs.take_columns(head).transposed()))
        block = torch.cholesky_inverse(_cholesky(gram, ridge)).to(squares.dtype).contiguous()
        return cls(head, block, (1 / (squares + ridge)).index_fill_(0, head, 0))

    def times(self, rows: SparseMatrix) -> Tensor:
        """This times the transpose of a few `rows` (m, n): (n, m)."""
        light, heavy = self._products(rows)
        return light.dense_transposed().index_copy_(0, self.head, heavy.T.to(light.values.dtype))

    def pruned_times(self, rows: SparseMatrix, kept: int) -> SparseMatrix:
        """As `times`, for any number of rows. Each keeps its `kept` largest heavy entries, and light ones as large."""
        entries = []
        for chunk in tracked(torch.arange(rows.shape[0], device=self.head.device).split(_ROWS_PER_CHUNK)):
            light, heavy = self._products(rows.take_rows(chunk))
            places, magnitudes = top_k(heavy.abs(), kept)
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
