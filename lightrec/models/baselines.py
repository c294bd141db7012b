"""What a shop has without a recommender."""

from collections.abc import Sequence
from typing import Any

from torch import Tensor

from lightrec.data.graph import Graph
from lightrec.data.trends import decay, half_lives, trend
from lightrec.errors import warn
from lightrec.models.closed_form import Solution
from lightrec.models.tuned import Tuned
from lightrec.ops import SparseMatrix
from lightrec.ranking import Query
from lightrec.ranking.lists import top_items
from lightrec.ranking.pools import Pool, Pooling
from lightrec.ranking.rankers import ImpersonalRanker, QueryRanker, Ranker
from lightrec.ranking.validation import Validation


class _Baseline(Tuned):
    def candidates(self) -> dict[str, Sequence[float]]:
        return dict.fromkeys(("half_life", "trend_half_life"), half_lives(self.graph.histories))

    def validation_accuracy(self, validation: Validation) -> float:
        return validation.accuracy_of(top_items(self.ranker(), validation.query, validation.metric.k).items)

    def operations(self) -> float:
        return self.graph.num_users * self.graph.num_items

    def solve(self) -> Solution:
        return {}


class Trending(_Baseline):
    """Recent best sellers: each item's count of events, whose worth halves with age."""

    def __init__(self, half_life: float | None = None) -> None:
        """
        Args:
            half_life: In days, or null to have validation edges choose it.
        """
        super().__init__(half_life=half_life)

    def connect(self, parts: Any) -> None:
        if parts.encoder is self and self.graph.histories.times is None:
            warn("The log has no times, so Trending counts all events alike.")

    def ranker(self) -> Ranker:
        half_life = self.setting("half_life")
        return ImpersonalRanker(self.graph, lambda query: trend(query.known, query.graph.num_items, half_life))


class BuyAgain(_Baseline):
    """A user's own items by decayed count, and then the recent best sellers. It needs data.repeats."""

    def __init__(self, half_life: float | None = None, trend_half_life: float | None = None) -> None:
        """
        Args:
            half_life: Of a user's own events, in days, or null to have validation edges choose it.
            trend_half_life: The same for the best sellers.
        """
        super().__init__(half_life=half_life, trend_half_life=trend_half_life)

    def ranker(self) -> Ranker:
        return _OwnThenTrending(self.graph, self.setting("half_life"), self.setting("trend_half_life"))


class _OwnThenTrending(Pooling, QueryRanker):
    def __init__(self, graph: Graph, half_life: float, trend_half_life: float) -> None:
        super().__init__(graph, self._scores)
        self.half_life, self.trend_half_life = half_life, trend_half_life

    def _scores(self, query: Query) -> Tensor:
        counts, had = trend(query.known, query.graph.num_items, self.trend_half_life), query.had
        below_zero, own = (counts / counts.max() - 2).repeat(len(query), 1), (had.users, had.items)
        below_zero[own] = 0
        return below_zero.index_put_(own, decay(had, query.time, self.half_life).to(counts), accumulate=True)

    def pool(self, query: Query, depth: int) -> Pool:
        counts, had = trend(query.known, query.graph.num_items, self.trend_half_life), query.had
        worth, most = decay(had, query.time, self.half_life), counts.max()
        own = SparseMatrix.from_repeats(had.users, had.items, (len(query), len(counts)), worth)
        return Pool.of_entries(own, query, depth, lambda items: counts[items] / most - 2, counts)
