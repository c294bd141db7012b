"""Models of a log with several types of event."""

from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor, nn

from lightrec.data.graph import Graph
from lightrec.errors import require
from lightrec.models.base import Model
from lightrec.models.closed_form import Solution
from lightrec.models.tuned import Tuned
from lightrec.ranking import Query, Ranker
from lightrec.ranking.rankers import QueryRanker
from lightrec.ranking.walks import walks_by_step


class CascadingRank(Tuned):
    """Random walks with restarts over each type's graph, each restarting from the last one's (Ko et al., 2025)."""

    unsolved = ("alpha", "beta")
    may_be_zero = ("alpha",)

    def __init__(self, alpha: float | None = None, beta: float | None = None, iterations: int = 2) -> None:
        """
        Args:
            alpha: The chance of a restart from the user's own events of that type, or null to have validation edges
                choose it.
            beta: Of the rest, the chance of a restart from the previous type's scores, or null likewise.
            iterations: The steps from items to users and back, for each type.
        """
        super().__init__(alpha=alpha, beta=beta)
        require(max(alpha or 0, beta or 0) < 1 <= iterations, "alpha and beta must be below 1, and iterations above 0.")
        self.iterations = iterations

    def setup(self, graph: Graph) -> None:
        super().setup(graph)
        self.walks: Any = nn.ModuleList(walks_by_step(graph))

    def candidates(self) -> dict[str, Sequence[float]]:
        return {"alpha": [0.0, 0.1, 0.5], "beta": [0.9, 0.6, 0.3]}

    def operations(self) -> float:
        return 2 * self.iterations * self.graph.num_users * len(self.graph.activity.items)

    def solve(self) -> Solution:
        return {}

    def scorer(self) -> Callable[[Query], Tensor]:
        alpha = self.setting("alpha")
        beta = (1 - alpha) * self.setting("beta")
        onward = 1 - alpha - beta

        def scores(query: Query) -> Tensor:
            """The query's user is one more node of each graph, which takes the place of a known user's own."""
            known = (query.users >= 0).nonzero()[:, 0]
            owns = [walk.items_of(query) for walk in self.walks]
            items = torch.zeros_like(owns[0])
            for own in owns:  # a user without events of the first type starts from the next
                items.add_(own * (items.sum(0) == 0) / own.sum(0).clamp(min=1))
            others, user = items.new_zeros(self.graph.num_users, len(query)), items.new_ones(len(query))
            for walk, own in zip(self.walks, owns, strict=True):
                edges, to_items = walk.normalized(own), (beta * items).add_(own / own.sum(0).clamp(min=1), alpha=alpha)
                to_others, to_user = beta * others, beta * user + alpha
                for _ in range(self.iterations):
                    others = walk.to_users.multiply(items).mul_(onward).add_(to_others)
                    others[query.users[known], known] = 0
                    user = onward * (edges * items).sum(0) + to_user
                    items = walk.to_items.multiply(others).addcmul_(edges, user).mul_(onward).add_(to_items)
            return items.T

        return scores


class RecentlyViewed(Model):
    """A baseline: the user's own carted items, then the viewed ones, and then the best sellers.

    Within a step of the funnel, the latest come first, or without times the best sellers.
    """

    def ranker(self) -> Ranker:
        return QueryRanker(self.graph, self._scores)

    def _scores(self, query: Query) -> Tensor:
        types, degrees = self.graph.types, self.graph.item_degrees.float()
        popularity, events = degrees / (degrees.max() + 1), types.of(query.events, *types.auxiliary)
        scores = popularity.repeat(len(query), 1)
        if events.times is not None:
            places, recency = events.users * len(degrees) + events.items, (1 / (events.steps_back + 2)).to(scores)
            scores.view(-1).scatter_reduce_(0, places, recency, "amax", include_self=False)
        for name in types.auxiliary:  # each step outweighs all the earlier ones together
            scores.div_(2).index_put_(
                tuple(types.of(events, name).matrix(len(degrees)).entries()), scores.new_ones(()), accumulate=True
            )
        return scores
