"""Products of chosen rows of one table, without gathering the rows, which costs several times the arithmetic."""

from typing import Any

import torch
from torch import Tensor

from lightrec.ops.eager import eager
from lightrec.ops.sparse import SparseMatrix, occurrences, torch_csr


@eager
def pair_products(vectors: Tensor, rows: Tensor, columns: Tensor) -> Tensor:
    """Each of `vectors[rows]` (B, d) times each of its own `vectors[columns]` (B, n, d), with gradients: (B, n)."""
    with torch.autocast(vectors.device.type, enabled=False):
        return _PairProducts.apply(vectors.to(torch.promote_types(vectors.dtype, torch.float32)), rows, columns)


@eager
def sum_of_squares(vectors: Tensor, rows: Tensor, weights: Tensor | None = None) -> Tensor:
    """The sum of the squares of `vectors[rows]`, each times its weight if it has one, with gradients."""
    if weights is None:
        counts = occurrences(rows, len(vectors))
    else:  # on a GPU, a weighted bincount has no deterministic form
        counts = weights.new_zeros(len(vectors)).index_add_(0, rows, weights)
    return _SumOfSquares.apply(vectors, counts.to(vectors.dtype))


def sampled_products(offsets: Tensor, columns: Tensor, left: Tensor, right: Tensor) -> Tensor:
    """`left` (m, d) times the transpose of `right` (n, d), at a CSR pattern's entries alone: (entries)."""
    if not left.is_cpu or len(columns) > len(left) * len(right):  # only torch's CPU kernel takes repeated entries
        rows = torch.repeat_interleave(offsets.diff(), output_size=len(columns))
        return (left.index_select(0, rows) * right.index_select(0, columns)).sum(1)
    pattern = torch_csr(SparseMatrix(offsets, columns, left.new_zeros(len(columns)), len(right)))
    return torch.sparse.sampled_addmm(pattern, left.detach(), right.detach().T, beta=0).values()


class _PairProducts(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, vectors: Tensor, rows: Tensor, columns: Tensor) -> Tensor:
        left = vectors.index_select(0, rows)
        offsets = torch.arange(len(rows) + 1, device=rows.device) * columns.shape[1]
        ctx.save_for_backward(vectors, rows, columns, left, offsets)
        return sampled_products(offsets, columns.flatten(), left, vectors).view_as(columns).clone()

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, None, None]:
        vectors, rows, columns, left, offsets = ctx.saved_tensors
        pairs = SparseMatrix(offsets, columns.flatten(), gradient.flatten(), len(vectors))
        return pairs.transposed().multiply(left).index_add_(0, rows, pairs.multiply(vectors)), None, None


class _SumOfSquares(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, vectors: Tensor, counts: Tensor) -> Tensor:
        ctx.save_for_backward(vectors, counts)
        return (torch.linalg.vector_norm(vectors, dim=1).square() * counts).sum()

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, None]:
        vectors, counts = ctx.saved_tensors
        return vectors * (2 * gradient * counts)[:, None], None


def pair_hash(users: Tensor, items: Tensor) -> Tensor:
    """A number that looks random, but is always the same for a pair."""
    mixed = users * 0x9E3779B1 + items
    for multiplier in (0x7FEB352D, 0x2C1B3C6D, 0x297A2D39):
        mixed &= 0xFFFFFFFF
        mixed = (mixed ^ (mixed >> 15)) * multiplier
    return ((mixed >> 8) & 0xFFFFFF).float()
