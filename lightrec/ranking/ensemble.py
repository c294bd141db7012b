"""An ensemble of rankers, whose scores are brought to one scale and summed."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

import torch
from torch import Tensor

from lightrec.data.graph import Graph
from lightrec.ops import SparseMatrix
from lightrec.ops.topk import top_k
from lightrec.ranking.pools import Pool, suits_pools
from lightrec.ranking.query import Query
from lightrec.ranking.rankers import Ranker

DEPTH = 100  # how far down a list counts, both for a ranker's scale and for the weights


class EnsembleRanker(Ranker):
    """The weighted sum of the rankers' scores, each first brought to one scale for each user."""

    def __init__(self, rankers: Sequence[Ranker], weights: Sequence[float]) -> None:
        self.rankers, self.weights = rankers, weights
        self._has_pools = all(ranker._has_pools for ranker in rankers)

    def answer(self, query: Query) -> Tensor:
        return self._sum([ranker.answer(query) for ranker in self.rankers], seen_pairs(query))

    def with_members(self, query: Query) -> tuple[Tensor, Callable[[Tensor], Tensor]]:
        """Return the answer (m, items), and a function from items (m, n) to each ranker's scores of them (m, n, p)."""
        parts, seen = [ranker.answer(query).float() for ranker in self.rankers], seen_pairs(query)
        scales, lookups = [Scale.of(of, seen) for of in parts], [partial(of.gather, 1) for of in parts]
        return self._weighted_sum([parts[0].clone(), *parts[1:]], scales), partial(_rescaled, lookups, scales)

    def _pool(self, query: Query, depth: int) -> Pool:
        items, of_members = pooled(self.rankers, query, depth)
        return Pool(items, lambda of: of_members(of) @ torch.tensor(self.weights, device=of.device))

    def scores(self, users: Tensor, history: SparseMatrix) -> Tensor:
        return self._sum([ranker.scores(users, history) for ranker in self.rankers], history.entries())

    def for_histories(self, graph: Graph) -> Callable[[SparseMatrix], Tensor]:
        parts = [ranker.for_histories(graph) for ranker in self.rankers]
        return lambda history: self._sum([part(history) for part in parts], history.entries())

    def for_items(self, graph: Graph) -> Callable[[Tensor], Tensor]:
        parts = [ranker.for_items(graph) for ranker in self.rankers]
        return lambda items: self._sum(
            [part(items) for part in parts], SparseMatrix.one_hot(items, graph.num_items).entries()
        )

    def _sum(self, parts: list[Tensor], seen: Tensor) -> Tensor:
        return self._weighted_sum(parts, [Scale.of(scores, seen) for scores in parts])

    def _weighted_sum(self, parts: list[Tensor], scales: list["Scale"]) -> Tensor:
        """Sum the parts (m, items) into the first, which alone may cover items beyond the graph's."""
        factors = [weight / scale.height for weight, scale in zip(self.weights, scales, strict=True)]
        total = parts[0].mul_(factors[0])
        for scores, factor in zip(parts[1:], factors[1:], strict=True):
            total[:, : scores.shape[1]].addcmul_(scores, factor)
        return total.sub_(sum(factor * scale.floor for factor, scale in zip(factors, scales, strict=True)))


class Scale(NamedTuple):
    """Less `floor` and over `height`, both (m, 1), a row's best unseen `items` fall to 0 from a mean score of 1.

    Only the top of a list matters, and rankers differ most in how the rest is spread.
    """

    items: Tensor
    floor: Tensor
    height: Tensor

    @classmethod
    def of(cls, scores: Tensor, seen: Tensor) -> "Scale":
        return cls.of_best(*best_unseen(scores, seen, DEPTH))

    @classmethod
    def of_best(cls, items: Tensor, best: Tensor) -> "Scale":
        """Return the scale of these items and their scores, both (m, n). Item -1 does not count."""
        is_filled = items >= 0
        floor = best.where(is_filled, torch.inf).amin(1, keepdim=True).nan_to_num_(posinf=0)
        height = (best - floor).where(is_filled, torch.nan).nanmean(1, keepdim=True)
        return cls(items, floor, height.where(height > 0, 1))


def pooled(rankers: Sequence[Ranker], query: Query, depth: int) -> tuple[Tensor, Callable[[Tensor], Tensor]]:
    """Return p rankers' best items together (m, n), and a function from items to their scaled scores (m, n, p)."""
    if suits_pools(query) and all(ranker._has_pools for ranker in rankers):
        pools = [ranker._pool(query, max(depth, DEPTH)) for ranker in rankers]
        tops, lookups = [pool.best(max(depth, DEPTH)) for pool in pools], [pool.scores_of for pool in pools]
    else:
        parts, seen = [ranker.answer(query).float() for ranker in rankers], seen_pairs(query)
        tops, lookups = (
            [best_unseen(of, seen, max(depth, DEPTH)) for of in parts],
            [partial(of.gather, 1) for of in parts],
        )
    scales = [Scale.of_best(items[:, :DEPTH], best[:, :DEPTH]) for items, best in tops]
    return torch.cat([items for items, _ in tops], dim=1), partial(_rescaled, lookups, scales)


def _rescaled(lookups: Sequence[Callable[[Tensor], Tensor]], scales: list[Scale], items: Tensor) -> Tensor:
    """Return what each of p functions scores these items (m, n), on one scale: (m, n, p)."""
    items, pairs = items.clamp(min=0), zip(lookups, scales, strict=True)
    return torch.stack([(scores_of(items) - scale.floor) / scale.height for scores_of, scale in pairs], dim=2)


def seen_pairs(query: Query) -> Tensor:
    """Return the users' places and the items that they have had, or with repeats, those in their baskets: (2, n)."""
    seen = query.basket if query.graph.repeats else query.had
    return query.users.new_empty(2, 0) if seen is None else torch.stack([seen.users, seen.items])


def best_unseen(scores: Tensor, seen: Tensor, k: int) -> tuple[Tensor, Tensor]:
    """Return the top k of these scores (m, items), as `top_k` does, but for the pairs in `seen` (2, n)."""
    rows, items = seen
    scores_of_seen = scores[rows, items]
    scores[rows, items] = -torch.inf
    best = top_k(scores, k)
    scores[rows, items] = scores_of_seen
    return best
