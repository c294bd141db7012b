"""Sparse products whose backward pass is another sparse product, far faster than autograd's own."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, nn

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


class Smoother(nn.Module):
    """The mean of x, Ax, ..., A^layers x for a square matrix A and vectors x (n, d), with gradients."""

    order: Tensor | None
    places: Tensor | None

    def __init__(self, matrix: SparseMatrix, layers: int, float16: bool = False, order: Tensor | None = None) -> None:
        """
        Args:
            float16: Take the products in half precision. A, like a normalised graph, must then lengthen no vector.
            order: Work on the nodes in this order. It changes the speed alone, since each sum keeps its own order.
        """
        super().__init__()
        places = None if order is None else order.argsort()
        if order is not None and places is not None:
            rows = matrix.take_rows(order)
            matrix = SparseMatrix(rows.offsets, places[rows.columns], rows.values, len(order), matrix.symmetric)
        self.matrix, self.layers = matrix.in_float16() if float16 else matrix, layers
        self.register_buffer("order", order, persistent=False)
        self.register_buffer("places", places, persistent=False)

    def forward(self, vectors: Tensor) -> Tensor:
        if self.layers == 0:
            return vectors
        return _Linear.apply(
            vectors,
            lambda x: self._horner_mean(self.matrix, x),
            lambda gradient: self._horner_mean(self.matrix.transposed(), gradient),
        )

    def _horner_mean(self, matrix: SparseMatrix, vectors: Tensor) -> Tensor:
        start, scale = vectors, vectors.new_ones(())
        if matrix.values.dtype == torch.float16:
            # As large as is safe from overflow, since small gradients would underflow.
            length = vectors.flatten().dot(vectors.flatten()).sqrt().clamp(min=1e-20)
            scale = _HALF_RANGE / (self.layers + 1) / length
            start = (vectors * scale).half()
        total = start = _reordered(start, self.order)
        for _ in range(self.layers):
            total = matrix.multiply(total).add_(start)
        return _reordered(total, self.places).to(vectors.dtype).mul_(1 / (self.layers + 1) / scale)


def _reordered(vectors: Tensor, order: Tensor | None) -> Tensor:
    return vectors if order is None else vectors.index_select(0, order)
