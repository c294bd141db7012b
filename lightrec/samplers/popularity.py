from lightrec.data.graph import Graph
from lightrec.errors import require
from lightrec.ops import AbsentColumns
from lightrec.samplers.base import Sampler, require_room
from lightrec.step import Negatives, Request


class Popularity(Sampler):
    """Unseen items, in proportion to a power of their number of training edges."""

    def __init__(self, count: int = 1, exponent: float = 0.75) -> None:
        """
        Args:
            count: Negatives per positive.
            exponent: 0 is uniform, and 1 follows popularity exactly.
        """
        super().__init__()
        require(count > 0, f"count must be 1 or more, not {count}.")
        require(exponent >= 0, f"exponent must be 0 or more, not {exponent}.")
        self.count, self.exponent = count, exponent

    def setup(self, graph: Graph) -> None:
        super().setup(graph)
        weights = (graph.item_degrees / graph.item_degrees.max()) ** self.exponent
        self.unseen = AbsentColumns(self.excluded, weights)
        self.register_buffer("shares", weights / weights.sum(), persistent=False)

    def forward(self, request: Request) -> Negatives:
        require_room(request, self.count)
        return Negatives(self.unseen.draw(request.users, self.count), item_shares=self.get_buffer("shares"))
