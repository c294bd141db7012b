"""One side's least squares of implicit-feedback ALS, for all of its rows at once."""

import torch
from torch import Tensor

from lightrec.ops.pairs import sampled_products
from lightrec.ops.sparse import SparseMatrix

_CONVERGED = 1e-20


def least_squares(
    edges: SparseMatrix, others: Tensor, unobserved: float, ridges: Tensor, start: Tensor | None, steps: int
) -> Tensor:
    """Minimise sum_edges w (x.v - 1)^2 + `unobserved` sum_all (x.v)^2 + ridge |x|^2 for each row's x: (m, d).

    It takes so many steps of preconditioned conjugate gradients, from `start` (m, d) or else from zero.

    Args:
        edges: Each edge's weight w, (m, n).
        others: The other side's vectors v, (n, d).
        ridges: Each row's ridge, (m).
    """
    spectrum, basis = torch.linalg.eigh(others.T @ others)  # in this basis, the term over all pairs is diagonal
    others, diagonal = others @ basis, unobserved * spectrum.clamp(min=0) + ridges[:, None]
    preconditioner = (diagonal + edges.multiply(others.square())).reciprocal_()

    def times(vectors: Tensor) -> Tensor:
        scores = sampled_products(edges.offsets, edges.columns, vectors, others)
        return edges.with_values(scores * edges.values).multiply(others).addcmul_(vectors, diagonal)

    solution = torch.zeros_like(diagonal) if start is None else start @ basis
    residual = edges.multiply(others).sub_(times(solution))
    direction, size = torch.zeros_like(solution), torch.ones_like(ridges)[:, None]
    for _ in range(steps):
        scaled = residual * preconditioner
        earlier, size = size, _dot(residual, scaled)
        direction = scaled.addcmul_(direction, size / earlier)
        product = times(direction)
        length = (size / _dot(direction, product)).where(size > _CONVERGED, 0)
        solution.addcmul_(direction, length)
        residual.addcmul_(product, length, value=-1)
    return solution @ basis.T


def _dot(left: Tensor, right: Tensor) -> Tensor:
    return torch.linalg.vecdot(left, right).clamp_(min=_CONVERGED)[:, None]
