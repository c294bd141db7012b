"""The connected components of a bipartite graph."""

import torch
from torch import Tensor

from lightrec.ops.sparse import SparseMatrix

_SMALL = 1e-3  # of the largest component's entries


def without_small_components(matrix: SparseMatrix) -> SparseMatrix:
    """Return the matrix with 0 for the entries of components that are tiny beside the largest.

    In a normalised matrix each has a singular value of 1, so a log's stray pairs would take all the leading vectors.
    """
    components = components_of_entries(matrix)
    sizes = components.bincount(minlength=1)
    return matrix.with_values(matrix.values * (sizes >= _SMALL * sizes.max())[components])


def components_of_entries(matrix: SparseMatrix) -> Tensor:
    """Return the lowest column that each entry is connected to: (entries)."""
    firsts = matrix.offsets[:-1].repeat_interleave(matrix.offsets.diff())
    links = torch.stack([matrix.columns, matrix.columns[firsts]])  # each column of a row, with its first
    roots = torch.arange(matrix.shape[1], dtype=links.dtype, device=links.device)
    while (links := links[:, links[0] != links[1]]).numel():
        roots.scatter_reduce_(0, links.amax(0).long(), links.amin(0), "amin")
        while not (higher := roots[roots]).equal(roots):
            roots = higher
        links = roots[links]
    return roots[matrix.columns]
