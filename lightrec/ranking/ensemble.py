"""An ensemble of rankers, whose scores are brought to one scale and summed."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

import torch
from torch import Tensor

from lightrec.data.graph import Graph
from lightrec.ops import SparseMatrix
from lightrec.ops.topk import top_k
from lightrec.ranking.pools import Pool, Pooling, have_pools
from lightrec.ranking.query import Query
from lightrec.ranking.rankers import Ranker, Selective

DEPTH = 100  # how far down a list counts, both for a ranker's scale and for the weights


class EnsembleRanker(Selective, Pooling, Ranker):
    """The weighted sum of the rankers' scores, each first brought to one scale for each user."""

    def __init__(self, rankers: Sequence[Ranker], weights: Sequence[float]) -> None:
        self.rankers, self.weights = rankers, weights

    def answer(self, query: Query) -> Tensor:
        return self._sum([ranker.answer(query) for ranker in self.rankers], seen_pairs(query))

    def with_members(self, query: Query) -> tuple[Tensor, Callable[[Tensor], Tensor]]:
        """Return the answer (m, items), and a function from items (m, n) to each ranker's scores of them (m, n, p)."""
        parts, scales, of_members = _whole_rows(self.rankers, query, DEPTH)
        return self._weighted_sum(parts, scales), of_members

    def best(self, query: Query, k: int) -> tuple[Tensor, Tensor]:
        """An unseen item that is among no ranker's best sums to 0 at most, so a list above that needs no others."""
        constraints = query.constraints
        if len(query) == 1 or k > DEPTH or constraints.extra_items or not constraints.hides(seen_pairs(query)):
            return top_k(constraints.mask_(self.answer(query)), k)
        parts, scales, of_members = _whole_rows(self.rankers, query, DEPTH)
        leaders = torch.cat([scale.items for scale in scales], dim=1)
        items, best = self._pool_of(leaders.where(constraints.allows(leaders), -1), of_members).best(
            min(k, parts[0].shape[1])
        )
        if len(rows := (best[:, -1] <= 0).nonzero()[:, 0]):
            scales = [Scale(*(of[rows] for of in scale)) for scale in scales]
            total = self._weighted_sum([scores[rows] for scores in parts], scales, overwrites=True)
            items[rows], best[rows] = top_k(query[rows].constraints.mask_(total), k)
        return items, best

    def has_pool(self, query: Query) -> bool:
        return have_pools(self.rankers, query)

    def pool(self, query: Query, depth: int) -> Pool:
        return self._pool_of(*pooled(self.rankers, query, depth))

    def _pool_of(self, items: Tensor, of_members: Callable[[Tensor], Tensor]) -> Pool:
        return Pool(items, lambda of: of_members(of) @ torch.tensor(self.weights, device=of.device).float())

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
        return self._weighted_sum(parts, [Scale.of(scores, seen) for scores in parts], overwrites=True)

    def _weighted_sum(self, parts: list[Tensor], scales: list["Scale"], overwrites: bool = False) -> Tensor:
        """Sum the parts (m, items), of which some may cover items beyond the graph's."""
        factors = [weight / scale.height for weight, scale in zip(self.weights, scales, strict=True)]
        floors = torch.cat([factor * scale.floor for factor, scale in zip(factors, scales, strict=True)], dim=1)
        # Of unlike layouts, it is far cheaper to add to the one that lies item by item.
        (first, factor), *others = sorted(
            zip(parts, factors, strict=True), key=lambda of: (-of[0].shape[1], -of[0].stride(1))
        )
        total = torch.addcmul(-floors.sum(1, keepdim=True), first, factor, out=first if overwrites else None)
        for scores, factor in others:
            total[:, : scores.shape[1]].addcmul_(scores, factor)
        return total


class Scale(NamedTuple):
    """Less `floor` and over `height`, both (m, 1), a row's best unseen `items` fall to 0 from a mean score of 1.

    Only the top of a list matters, and rankers differ most in how the rest is spread.
    """

    items: Tensor
    floor: Tensor
    height: Tensor

    @classmethod
    def of(cls, scores: Tensor, seen: Tensor, depth: int = DEPTH) -> "Scale":
        return cls.of_top(*best_unseen(scores, seen, depth))

    @classmethod
    def of_top(cls, items: Tensor, best: Tensor) -> "Scale":
        """Return the scale of the first `DEPTH` of these sorted items and scores (m, n), but with all the items."""
        return cls(items, *cls.of_best(items[:, :DEPTH], best[:, :DEPTH])[1:])

    @classmethod
    def of_best(cls, items: Tensor, best: Tensor) -> "Scale":
        """Return the scale of these items and their scores, both (m, n). Item -1 does not count."""
        is_filled = items >= 0
        floor = best.where(is_filled, torch.inf).amin(1, keepdim=True).nan_to_num_(posinf=0)
        height = (best - floor).where(is_filled, torch.nan).nanmean(1, keepdim=True)
        return cls(items, floor, height.where(height > 0, 1))


def pooled(rankers: Sequence[Ranker], query: Query, depth: int) -> tuple[Tensor, Callable[[Tensor], Tensor]]:
    """Return p rankers' best items together (m, n), and a function from items to their scaled scores (m, n, p)."""
    depth = max(depth, DEPTH)
    if have_pools(rankers, query):
        pools = [ranker.pool(query, depth) for ranker in rankers]
        scales = [Scale.of_top(*pool.best(depth)) for pool in pools]
        scores_of: Callable[[Tensor], Tensor] = partial(_rescaled, [pool.scores_of for pool in pools], scales)
    else:
        _, scales, scores_of = _whole_rows(rankers, query, depth)
    return torch.cat([scale.items for scale in scales], dim=1), scores_of


def _whole_rows(
    rankers: Sequence[Ranker], query: Query, depth: int
) -> tuple[list[Tensor], list[Scale], Callable[[Tensor], Tensor]]:
    """Return p rankers' answers (m, items), their scales, and a function from items to scaled scores (m, n, p)."""
    parts, seen = [ranker.answer(query).float() for ranker in rankers], seen_pairs(query)
    scales = [Scale.of(scores, seen, depth) for scores in parts]
    return parts, scales, partial(_rescaled, [partial(scores.gather, 1) for scores in parts], scales)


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
