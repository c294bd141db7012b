"""The leading singular vectors of a sparse matrix, by Chebyshev-filtered subspace iteration."""

from collections.abc import Callable
from functools import partial

import torch
from torch import Tensor

from lightrec.errors import warn
from lightrec.ops.precision import has_float64
from lightrec.ops.similarity import chained_product
from lightrec.ops.sparse import SparseMatrix
from lightrec.support import budget

_MOST_ROUNDS = 40
_MOST_DEGREE = 24
_MOST_GROWTH = 3e3  # of the largest direction over the damped ones, in one filter: more would drown them in float32
_NEGLIGIBLE = 1e-6  # of the largest squared singular value, below which float32 cannot tell one from 0


def truncated_svd(matrix: SparseMatrix, rank: int, tolerance: float = 1e-4) -> tuple[Tensor, Tensor]:
    """The largest singular values of `matrix` (m, n), and their right vectors: (r) and (n, r).

    r is `rank`, or the matrix's own rank if that is lower. `tolerance` bounds each vector's residual in the
    Gram matrix, as a share of the largest eigenvalue.
    """
    transposed = matrix.transposed()
    is_wide = matrix.shape[0] < matrix.shape[1]
    inner, outer = (transposed, matrix) if is_wide else (matrix, transposed)  # work on the shorter side
    gram = partial(chained_product, outer, inner)
    squares, vectors = _leading_eigenvectors(gram, min(matrix.shape), rank, tolerance, matrix.values.device)
    kept = squares > _NEGLIGIBLE * squares[0]
    values, vectors = squares[kept].sqrt(), vectors[:, kept]
    return values, transposed.multiply(vectors).div_(values) if is_wide else vectors.contiguous()


def _leading_eigenvectors(
    gram: Callable[[Tensor], Tensor], size: int, rank: int, tolerance: float, device: torch.device
) -> tuple[Tensor, Tensor]:
    width = rank + max(rank // 4, 32)  # the spare columns open a gap, on which convergence depends
    if 3 * width >= size:
        values, vectors = _eigenvectors(gram(torch.eye(size, device=device)))
        return values[:rank], vectors[:, :rank]
    block = gram(torch.randn(size, width, generator=torch.Generator().manual_seed(0)).to(device))
    for _ in range(_MOST_ROUNDS):
        budget.check()
        basis = _orthonormal(block)
        image = gram(basis)
        values, rotation = _eigenvectors(basis.T @ image)
        vectors, image = basis @ rotation, image @ rotation
        residual = (image[:, :rank] - vectors[:, :rank] * values[:rank]).norm(dim=0).max()
        if residual <= tolerance * values[0]:
            break
        cut = values[-1].clamp(1e-3 * values[0], 0.98 * values[0])  # a graph of many pieces has many equal values
        block = _filtered(gram, vectors, image, float(cut), float(values[0]))
    else:
        warn(f"The SVD stopped at a residual of {residual / values[0]:.1e}, short of {tolerance:.0e}.")
    return values[:rank], vectors[:, :rank]


def _eigenvectors(matrix: Tensor) -> tuple[Tensor, Tensor]:
    """Of a symmetric matrix, largest value first."""
    values, vectors = torch.linalg.eigh(_in_float64(matrix))
    return values.flip(0).float().to(matrix.device), vectors.flip(1).float().to(matrix.device)


def _in_float64(values: Tensor) -> Tensor:
    return (values if has_float64(values.device) else values.cpu()).double()


def _orthonormal(block: Tensor) -> Tensor:
    """A basis of the block's columns, less any that depend on the others. Several times faster than a QR."""
    block = block / block.norm(dim=0)
    precise = _in_float64(block)
    squares, rotation = torch.linalg.eigh(precise.T @ precise)
    kept = squares > 1e-11 * squares[-1]
    return (precise @ (rotation[:, kept] / squares[kept].sqrt())).float().to(block.device)


def _filtered(gram: Callable[[Tensor], Tensor], block: Tensor, image: Tensor, cut: float, top: float) -> Tensor:
    """A Chebyshev polynomial of the Gram matrix times `block`: within 1 on [0, cut], and growing fast above it."""
    growth_per_degree = torch.tensor(max(2 * top / cut - 1, 1.001)).acosh()
    degree = int((torch.tensor(_MOST_GROWTH).acosh() / growth_per_degree).clamp(1, _MOST_DEGREE))
    earlier, block = block, image.mul_(2 / cut).sub_(block)
    for _ in range(degree - 1):
        earlier, block = block, gram(block).mul_(4 / cut).sub_(block, alpha=2).sub_(earlier)
    return block
