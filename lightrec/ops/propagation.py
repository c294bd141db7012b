"""Sparse products whose backward pass is another sparse product, far faster than autograd's own."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from lightrec.ops.eager import eager
from lightrec.ops.sparse import SparseMatrix

LinearMap = Callable[[Tensor], Tensor]


class _Linear(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, vectors: Tensor, apply: LinearMap, apply_transpose: LinearMap) -> Tensor:
        ctx.apply_transpose = apply_transpose
        return apply(vectors)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, None, None]:
        return ctx.apply_transpose(gradient), None, None


@eager
def linear(vectors: Tensor, apply: LinearMap, transpose: LinearMap) -> Tensor:
    """`apply(vectors)`, with gradients. Given a linear map's transpose, the backward pass needs no saved tensor."""
    return _Linear.apply(vectors, apply, transpose)


def propagate(matrix: SparseMatrix, vectors: Tensor, transposed: SparseMatrix | None = None) -> Tensor:
    """`matrix` (m, n) times `vectors` (n, d), with gradients for the vectors.

    An asymmetric matrix is transposed in each backward pass, unless `transposed` is given.
    """
    return linear(vectors, matrix.multiply, lambda gradient: (transposed or matrix.transposed()).multiply(gradient))
