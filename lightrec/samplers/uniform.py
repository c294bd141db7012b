from lightrec.data.graph import Graph
from lightrec.errors import require
from lightrec.ops import AbsentColumns
from lightrec.samplers.base import Sampler, require_room
from lightrec.step import Negatives, Request


class Uniform(Sampler):
    """Any item that the user has not had or touched, all equally likely."""

    def __init__(self, count: int = 1) -> None:
        """
        Args:
            count: Negatives per positive.
        """
        super().__init__()
        require(count > 0, f"count must be 1 or more, not {count}.")
        self.count = count

    def setup(self, graph: Graph) -> None:
        super().setup(graph)
        self.unseen = AbsentColumns(self.excluded)

    def forward(self, request: Request) -> Negatives:
        require_room(request, self.count)
        return Negatives(self.unseen.draw(request.users, self.count))
