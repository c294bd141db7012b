"""Sparse products whose backward pass is another sparse product, far faster than autograd's own."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from lightrec.ops.sparse import SparseMatrix

LinearMap = Callable[[Tensor], Tensor]

_HALF_RANGE = 2**15


class _Linear(torch.autograd.Function):
    """A linear map, given with its transpose. No tensor needs saving for the backward pass."""

    @staticmethod
    def forward(ctx: Any, vectors: Tensor, apply: LinearMap, apply_transpose: LinearMap) -> Tensor:
        ctx.apply_transpose = apply_transpose
        return apply(vectors)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, None, None]:
        return ctx.apply_transpose(gradient), None, None


def propagate(matrix: SparseMatrix, vectors: Tensor, transposed: SparseMatrix | None = None) -> Tensor:
    """`matrix` (m, n) times `vectors` (n, d), with gradients for the vectors.

    An asymmetric matrix is transposed in each backward pass, unless `transposed` is given.
    """
    return _Linear.apply(
        vectors, matrix.multiply, lambda gradient: (transposed or matrix.transposed()).multiply(gradient)
    )


def layer_mean(matrix: SparseMatrix, vectors: Tensor, layers: int) -> Tensor:
    """The mean of x, Ax, ..., A^layers x for a square matrix A and vectors x (n, d), with gradients.

    The products are in the matrix's precision. In float16, A must lengthen no vector, as a normalised graph does not.
    """
    if layers == 0:
        return vectors
    return _Linear.apply(
        vectors,
        lambda x: _horner_mean(matrix, x, layers),
        lambda gradient: _horner_mean(matrix.transposed(), gradient, layers),
    )


def _horner_mean(matrix: SparseMatrix, vectors: Tensor, layers: int) -> Tensor:
    start, scale = vectors, vectors.new_ones(())
    if matrix.values.dtype == torch.float16:
        # As large as is safe from overflow, since small gradients would underflow.
        length = vectors.flatten().dot(vectors.flatten()).sqrt().clamp(min=1e-20)
        scale = _HALF_RANGE / (layers + 1) / length
        start = (vectors * scale).half()
    total = start
    for _ in range(layers):
        total = matrix.multiply(total).add_(start)
    return total.to(vectors.dtype).mul_(1 / (layers + 1) / scale)
