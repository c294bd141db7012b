import itertools

import torch
from torch import Tensor

from lightrec.data.graph import Graph
from lightrec.embeddings import Embeddings
from lightrec.encoders.base import TableEncoder
from lightrec.errors import require
from lightrec.ops import propagate
from lightrec.ops.edges import SymmetricEdges
from lightrec.ops.elementwise import unit
from lightrec.step import Step

_UNDER_ROOTS = 1e-8


class DGCF(TableEncoder):
    """Splits each vector into intents, and routes every edge among them (Wang et al., 2020)."""

    def __init__(
        self,
        dim: int = 64,
        layers: int = 1,
        intents: int = 4,
        iterations: int = 2,
        independence: float = 0.01,
        sample: int = 100,
        init_std: float | None = None,
    ) -> None:
        """
        Args:
            dim: The size of each vector, over all intents.
            layers: The number of graph layers.
            intents: The number of equal chunks that a vector is cut into.
            iterations: Rounds of routing in each layer.
            independence: The weight of the distance correlation between neighbouring intents.
            sample: How many users, and how many items, that correlation is measured on in each step.
            init_std: The spread of the initial normal values, or null for Xavier's uniform ones.
        """
        super().__init__(dim, init_std)
        require(min(layers, intents, iterations, sample) > 0, "layers, intents, iterations and sample must be above 0.")
        require(dim % intents == 0, f"dim ({dim}) must be a multiple of intents ({intents}).")
        self.layers, self.intents, self.iterations = layers, intents, iterations
        self.independence, self.sample = independence, sample

    def setup(self, graph: Graph) -> None:
        super().setup(graph)
        self.edges = SymmetricEdges(graph.normalized_adjacency())

    def forward(self) -> Embeddings:
        layers: list[Tensor] = [self.table]
        logits = None  # (intents, edges), or None while all are equal
        for layer in range(self.layers):
            for iteration in range(self.iterations):
                output = self._propagated(layers[-1], logits)
                if (layer + 1, iteration + 1) != (self.layers, self.iterations):  # the last update would go unread
                    agreement = self._agreement(output, layers[-1])
                    logits = agreement if logits is None else logits + agreement
            layers.append(output)
        return Embeddings.from_layers(layers, self.graph.num_users)

    def penalties(self, step: Step) -> dict[str, Tensor]:
        if not self.independence or self.intents == 1:
            return {}
        graph, device = self.graph, self.table.device
        users, items = (
            torch.randperm(size, device=device)[: self.sample] for size in (graph.num_users, graph.num_items)
        )
        chunks = step.embeddings.nodes(torch.cat([users, items + graph.num_users])).chunk(self.intents, dim=1)
        pairs = itertools.pairwise(map(_centred_distances, chunks))
        total = torch.stack([_distance_correlation(*pair) for pair in pairs]).sum()
        return {"independence": self.independence * total / (self.intents * (self.intents + 1) / 2)}

    def _propagated(self, vectors: Tensor, logits: Tensor | None) -> Tensor:
        if logits is None:  # equal weights cancel against the degrees
            return propagate(self.edges.matrix, vectors)
        chunks = []
        for weights, chunk in zip(logits.softmax(0), vectors.chunk(self.intents, dim=1), strict=True):
            scale = self.edges.row_sums(weights).clamp(min=_UNDER_ROOTS).rsqrt()[:, None]
            chunks.append(self.edges.propagate(weights, chunk * scale) * scale)
        return torch.cat(chunks, dim=1)

    def _agreement(self, output: Tensor, vectors: Tensor) -> Tensor:
        heads, tails = (unit(side.unflatten(1, (self.intents, -1))) for side in (output, vectors))
        return torch.stack(list(map(self.edges.products, heads.unbind(1), tails.tanh().unbind(1))))


def _centred_distances(vectors: Tensor) -> Tensor:
    with torch.autocast(vectors.device.type, enabled=False):
        squares = vectors.square().sum(1)
        distances = ((squares[:, None] + squares - 2 * vectors @ vectors.T).relu() + _UNDER_ROOTS).sqrt()
    return distances - distances.mean(0) - distances.mean(1, keepdim=True) + distances.mean()


def _distance_correlation(first: Tensor, second: Tensor) -> Tensor:
    def covariance(a: Tensor, b: Tensor) -> Tensor:
        return ((a * b).mean().relu() + _UNDER_ROOTS).sqrt()

    return covariance(first, second) / (covariance(first, first) * covariance(second, second)).sqrt()
