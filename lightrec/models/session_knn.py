from collections.abc import Callable, Sequence

import torch
from torch import Tensor

from lightrec.data.trends import decay, half_lives
from lightrec.errors import require
from lightrec.models.closed_form import Solution
from lightrec.models.tuned import Tuned
from lightrec.ops import SparseMatrix
from lightrec.ops.similarity import pruned_product, sparse_product
from lightrec.ranking import Query

_LATEST_SESSIONS = 1000  # of each item, so that a best seller costs no more than another
_LATEST_EVENTS = 20


class SessionKNN(Tuned):
    """The items of the recent sessions that share most with a history's latest events (V-SKNN: Ludewig and Jannach)."""

    unsolved = ("steps", "half_life")

    def __init__(self, neighbours: int = 200, steps: float | None = None, half_life: float | None = None) -> None:
        """
        Args:
            neighbours: How many sessions count.
            steps: An earlier event's weight falls by a factor of e in so many steps back. Null has it chosen.
            half_life: Of a session's worth, in days, or null likewise.
        """
        super().__init__(steps=steps, half_life=half_life)
        require(neighbours > 0, f"neighbours must be 1 or more, not {neighbours}.")
        self.neighbours = neighbours

    def candidates(self) -> dict[str, Sequence[float]]:
        return {"steps": [2.0, 1.0, 4.0], "half_life": half_lives(self.graph.histories)[:6:2]}

    def operations(self) -> float:
        return self.graph.num_users * self.graph.num_items

    def solve(self) -> Solution:
        return {}

    def scorer(self) -> Callable[[Query], Tensor]:
        graph, steps = self.graph, self.setting("steps")
        sessions = self._sessions_of_items()
        rarity = (graph.num_users / graph.item_degrees.clamp(min=1)).log1p()

        def scores(query: Query) -> Tensor:
            latest = query.histories.latest(_LATEST_EVENTS)
            worth = (-latest.steps_back / steps).exp() * rarity[latest.items]
            shape = (len(query), graph.num_items)
            history = SparseMatrix.from_repeats(latest.users, latest.items, shape, worth, "amax")
            nearest = pruned_product(history, sessions, self.neighbours)
            return sparse_product(nearest.with_values(nearest.values.square()), graph.matrix)

        return scores

    def _sessions_of_items(self) -> SparseMatrix:
        """Return each item's latest sessions, each worth less if it is old or long: (items, users)."""
        graph, last = self.graph, self.graph.histories.latest(1)
        worth, ends = graph.matrix.values.new_zeros(graph.num_users), torch.zeros_like(graph.user_degrees)
        worth[last.users] = decay(last, last.end, self.setting("half_life")).to(worth).clamp(min=1e-6)
        ends[last.users] = last.users if last.times is None else last.times
        users, items = graph.edges[:, ends[graph.edges[0]].argsort(descending=True, stable=True)]
        users, items = users[order := items.argsort(stable=True)], items[order]
        starts = graph.item_degrees.cumsum(0) - graph.item_degrees
        is_kept = torch.arange(len(items), device=items.device) - starts[items] < _LATEST_SESSIONS
        users, items = users[is_kept], items[is_kept]
        values = worth[users] / graph.user_degrees[users].sqrt()
        return SparseMatrix.from_entries(items, users, graph.matrix.shape[::-1], values)
