"""Steps of a random walk over the graph of one type of event."""

from collections.abc import Sequence

from torch import Tensor, nn

from lightrec.data.graph import Graph
from lightrec.ranking.query import Query


class Walk(nn.Module):
    """The normalised matrix of the events of some types, in both directions."""

    scales: Tensor

    def __init__(self, graph: Graph, names: Sequence[str]) -> None:
        super().__init__()
        own = graph.of_type(*names) if graph.types else graph
        self.names, self.to_users = names, own.normalized_matrix()
        self.to_items = self.to_users.transposed()
        self.register_buffer("scales", own.item_degrees.clamp(min=1).float().rsqrt()[:, None], persistent=False)

    def items_of(self, query: Query) -> Tensor:
        """Mark the items of which the query's m users have such events: (items, m)."""
        events = query.graph.types.of(query.events, *self.names)
        return events.matrix(query.graph.num_items).dense_transposed().to(self.scales.dtype)

    def normalized(self, items: Tensor) -> Tensor:
        """Weigh the edges (items, m) of m further users as the graph's own are weighed."""
        return (items * self.scales).mul_(items.sum(0).clamp(min=1).rsqrt())


def walks_by_step(graph: Graph) -> list[Walk]:
    """Return a walk for each auxiliary type in the funnel's order, and then for the targets."""
    return [Walk(graph, names) for names in (*zip(graph.types.auxiliary), graph.types.targets)]
