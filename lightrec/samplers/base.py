"""The sampler interface."""

from abc import abstractmethod

from lightrec.data.graph import Graph
from lightrec.plugin import Plugin
from lightrec.step import Negatives, Request
from lightrec.support.limits import require_memory

_BYTES_PER_NEGATIVE = 32  # its item, its score and their working copies


class Sampler(Plugin):
    """Gives each training edge its negatives, with torch's own random numbers, which are seeded per epoch."""

    kind = "sampler"

    def setup(self, graph: Graph) -> None:
        """Receive the graph, and set `excluded` to the pairs that are no negatives: targets, views, carts."""
        super().setup(graph)
        self.excluded = graph.touched()

    @abstractmethod
    def forward(self, request: Request) -> Negatives:
        """Negatives for the request's rows. None may be a training positive, unless marked as not valid."""


def require_room(request: Request, count: int) -> None:
    """For `count` negatives in each row."""
    rows = len(request.users)
    what, remedy = f"A batch of {rows:,} edges with {count:,} negatives each", "Lower their number, or data.batch_size."
    require_memory(_BYTES_PER_NEGATIVE * rows * count, what, remedy, request.users.device)
