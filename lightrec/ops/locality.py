"""An order of a graph's nodes in which neighbours lie near each other, and so meet in a CPU's cache."""

import torch
from torch import Tensor

from lightrec.ops.elementwise import unit
from lightrec.ops.sparse import SparseMatrix

_FEWEST_NODES = 16_384  # a smaller table fits the cache in any order
_NODES_PER_CLUSTER, _MOST_CLUSTERS = 1024, 256
_DIM, _HOPS, _ROUNDS = 32, 30, 4


def local_columns(matrix: SparseMatrix) -> Tensor:
    """The columns of a matrix without negative entries, so that those with rows in common lie together: (columns)."""
    adjacency = matrix.with_values(matrix.values.float()).bipartite().cpu()
    scales = adjacency.multiply(torch.ones(adjacency.shape[0], 1, device="cpu"))[:, 0].clamp(min=1e-12).rsqrt()
    adjacency.values.mul_(scales.repeat_interleave(adjacency.row_lengths())).mul_(scales[adjacency.columns])
    order = _clustered(adjacency).to(matrix.values.device) - matrix.shape[0]
    return order[order >= 0]


def local_order(adjacency: SparseMatrix) -> Tensor | None:
    """The nodes of a normalised graph, cluster by cluster, or None where no order would help the cache: (nodes)."""
    return _clustered(adjacency) if adjacency.shape[0] >= _FEWEST_NODES and adjacency.values.is_cpu else None


def _clustered(adjacency: SparseMatrix) -> Tensor:
    """Propagation makes neighbours' random vectors alike, and k-means then finds the clusters."""
    size = adjacency.shape[0]
    generator = torch.Generator().manual_seed(0)  # training's own stream stays untouched
    vectors = torch.randn(size, _DIM, generator=generator)
    for _ in range(_HOPS):
        vectors.lerp_(adjacency.multiply(vectors), 0.5)
    common = unit(adjacency.row_lengths().float().sqrt())  # where all propagation ends, whatever the cluster
    with torch.autocast("cpu", enabled=False):
        vectors = unit(vectors.addr_(common, common @ vectors, alpha=-1))
        count = min(max(size // _NODES_PER_CLUSTER, 1), _MOST_CLUSTERS)
        centres = vectors[torch.randperm(size, generator=generator)[:count]]
        for _ in range(_ROUNDS):
            clusters = torch.cat([(chunk @ centres.T).argmax(1) for chunk in vectors.split(2**15)])
            centres = unit(torch.zeros_like(centres).index_add_(0, clusters, vectors))
    return clusters.argsort(stable=True)
