"""Sparse products whose edge weights are learnt."""

from typing import Any

import torch
from torch import Tensor, nn

from lightrec.ops.eager import eager
from lightrec.ops.pairs import sampled_products
from lightrec.ops.sparse import SparseMatrix


class SymmetricEdges(nn.Module):
    """The entries of a symmetric matrix, which may each take a weight of their own, in CSR order.

    Its two products are each other's gradients, and on a CPU neither gathers a vector per edge.
    """

    rows: Tensor
    mirror: Tensor

    def __init__(self, matrix: SparseMatrix) -> None:
        super().__init__()
        self.matrix = matrix
        self.register_buffer("rows", matrix.entries()[0], persistent=False)
        self.register_buffer("mirror", matrix.columns.argsort(stable=True).to(matrix.columns.dtype), persistent=False)

    @eager
    def propagate(self, weights: Tensor, vectors: Tensor) -> Tensor:
        """Each row's sum of its columns' `vectors` (nodes, d), times the `weights` (edges): (nodes, d)."""
        return _Propagate.apply(self, weights, vectors.contiguous())

    @eager
    def products(self, heads: Tensor, tails: Tensor) -> Tensor:
        """For each edge, its row in `heads` times its column in `tails`, both (nodes, d): (edges)."""
        return _Products.apply(self, heads.contiguous(), tails.contiguous())

    def row_sums(self, weights: Tensor) -> Tensor:
        """(edges) to (nodes)."""
        return weights.new_zeros(self.matrix.shape[0]).index_add_(0, self.rows, weights)

    def _multiply(self, weights: Tensor, vectors: Tensor, transposed: bool = False) -> Tensor:
        values = weights.index_select(0, self.mirror) if transposed else weights
        return self.matrix.with_values(values.detach().contiguous()).multiply(vectors)

    def _sample(self, heads: Tensor, tails: Tensor) -> Tensor:
        with torch.autocast(heads.device.type, enabled=False):
            wide = torch.promote_types(heads.dtype, torch.float32)  # the kernel has no half precision
            sides = (side.to(wide).contiguous() for side in (heads, tails))
            return sampled_products(self.matrix.offsets, self.matrix.columns, *sides).to(self.matrix.values.dtype)


class _Propagate(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, edges: SymmetricEdges, weights: Tensor, vectors: Tensor) -> Tensor:
        ctx.edges = edges
        ctx.save_for_backward(weights, vectors)
        return edges._multiply(weights, vectors)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[None, Tensor, Tensor]:
        weights, vectors = ctx.saved_tensors
        return None, ctx.edges._sample(gradient, vectors), ctx.edges._multiply(weights, gradient, transposed=True)


class _Products(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, edges: SymmetricEdges, heads: Tensor, tails: Tensor) -> Tensor:
        ctx.edges = edges
        ctx.save_for_backward(heads, tails)
        return edges._sample(heads, tails).clone()

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[None, Tensor, Tensor]:
        heads, tails = ctx.saved_tensors
        return None, ctx.edges._multiply(gradient, tails), ctx.edges._multiply(gradient, heads, transposed=True)
