import torch

from lightrec.data.graph import Graph
from lightrec.errors import require
from lightrec.samplers.uniform import Uniform
from lightrec.step import Negatives, Request


class Logged(Uniform):
    """The user's own negative events, such as items that were shown and not clicked, mixed with uniform draws."""

    def __init__(self, count: int = 1, share: float = 0.5) -> None:
        """
        Args:
            count: Negatives per positive.
            share: The chance that a negative is a logged one, for a user who has some.
        """
        super().__init__(count)
        require(0 < share <= 1, f"share must be above 0 and at most 1, not {share}.")
        self.share = share

    def setup(self, graph: Graph) -> None:
        super().setup(graph)
        require(graph.types.negative, "Logged draws a log's negative events, and this one has none. Use Uniform.")
        types, activity = graph.types, graph.activity
        untouched = types.of(activity, *types.negative).without(types.of(activity, *types.auxiliary))
        self.logged = untouched.merged(types.rejected(activity)).without(graph.histories).matrix(graph.num_items)

    def forward(self, request: Request) -> Negatives:
        items, users = super().forward(request).items_by_row(len(request.users)), request.users[:, None]
        starts, lengths = self.logged.offsets[users], self.logged.row_lengths()[users]
        places = starts + torch.randint_like(items, 2**62) % lengths.clamp(min=1)
        is_logged = (torch.rand(items.shape, device=items.device) < self.share) & (lengths > 0)
        return Negatives(items.masked_scatter(is_logged, self.logged.columns[places[is_logged]].long()))
