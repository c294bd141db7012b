import torch
import torch.nn.functional as F
from torch import Tensor

from lightrec.data.graph import Graph
from lightrec.errors import require
from lightrec.losses.base import Loss
from lightrec.ops.similarity import row_chunks, sparse_product
from lightrec.ops.topk import top_k
from lightrec.step import Step


class UltraGCN(Loss):
    """A binary loss weighted by degrees, in place of graph layers (Mao et al., 2021). It is a sum over the batch."""

    def __init__(
        self,
        negative_weight: float = 300.0,
        positive_base: float = 1e-6,
        positive_scale: float = 1.0,
        negative_base: float = 1e-6,
        negative_scale: float = 1.0,
        neighbour_weight: float = 5e-4,
        neighbours: int = 10,
    ) -> None:
        """
        Args:
            negative_weight: The weight of the mean over the negatives.
            positive_base: The weight that every positive has, w1 in the authors' code.
            positive_scale: The factor of a positive's weight by degrees, w2.
            negative_base: The weight that every negative has, w3.
            negative_scale: The factor of a negative's weight by degrees, w4.
            neighbour_weight: The weight of the pull towards each positive's most similar items, lambda.
            neighbours: How many of those items there are.
        """
        super().__init__()
        require(neighbours > 0, f"neighbours must be 1 or more, not {neighbours}.")
        self.negative_weight, self.neighbour_weight, self.neighbours = negative_weight, neighbour_weight, neighbours
        self.positive_base, self.positive_scale = positive_base, positive_scale
        self.negative_base, self.negative_scale = negative_base, negative_scale

    def setup(self, graph: Graph) -> None:
        super().setup(graph)
        self._similar: tuple[Tensor, Tensor] | None = None

    def forward(self, step: Step) -> Tensor:
        drawn, graph = step.negatives, self.graph
        require(
            drawn.items is not None, "UltraGCN weighs negatives by their degrees, so it takes no synthetic vectors."
        )
        users, items = _outgoing(graph.user_degrees[step.users]), _incoming(graph.item_degrees)
        positive_weights = self.positive_base + self.positive_scale * users * items[step.positives]
        total = (positive_weights * F.softplus(-step.positive_scores.float())).sum()
        of_items = drawn.by_row(items[drawn.items], len(users))
        negative_weights = (of_items * (self.negative_scale * users[:, None])).add_(self.negative_base)
        negatives = step.mean_over_negatives(negative_weights * F.softplus(step.negative_scores.float()))
        total = total + self.negative_weight * negatives.sum()
        if self.neighbour_weight:
            similar, weights = (table[step.positives] for table in self._similar_items())
            scores = step.scorer.lookup(step.embeddings, step.users, similar).float()
            total = total + self.neighbour_weight * (weights * F.softplus(-scores)).sum()
        return total

    def _similar_items(self) -> tuple[Tensor, Tensor]:
        """Each item's neighbours and their weights, which are 0 where it has too few: both (items, neighbours)."""
        if self._similar is None:  # only training needs them, so a finished run opens without the work
            matrix, size = self.graph.matrix, self.graph.num_items
            transposed = matrix.transposed()
            totals = transposed.multiply(self.graph.user_degrees[:, None])[:, 0]
            outgoing, incoming = _outgoing(totals), _incoming(totals)

            def weights(rows: Tensor) -> Tensor:
                return sparse_product(transposed.take_rows(rows), matrix).mul_(incoming).mul_(outgoing[rows, None])

            best = [top_k(weights(rows), self.neighbours) for rows in row_chunks(size, totals.device)]
            self._similar = torch.cat([items for items, _ in best]), torch.cat([values for _, values in best])
        items, weights_of_items = (table.to(self.graph.edges.device) for table in self._similar)
        self._similar = items, weights_of_items
        return self._similar


def _outgoing(degrees: Tensor) -> Tensor:
    return (degrees + 1).sqrt() / degrees.clamp(min=1)


def _incoming(degrees: Tensor) -> Tensor:
    return (degrees + 1).rsqrt()
