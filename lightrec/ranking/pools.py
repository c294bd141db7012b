"""Ranking a large catalogue without a score for each of its items."""

from collections.abc import Callable, Sequence
from typing import NamedTuple, Self, TypeGuard

import torch
import torch.nn.functional as F
from torch import Tensor
from torch.utils.weak import WeakIdKeyDictionary

from lightrec.ops import SparseMatrix
from lightrec.ops.topk import top_entries, top_k
from lightrec.ranking.query import Query

LARGE_CATALOGUE = 100_000  # items, up to which a whole row of scores costs less than sorting a sparse one
USERS_PER_POOL = 128

_KNOWN_LEADERS = 4096
_LEADERS = WeakIdKeyDictionary()


class Pool(NamedTuple):
    """The items among which the best of each of m users lie.

    Attributes:
        items: Those that the query allows and does not hide, (m, n). Some may come twice, and -1 is an empty slot.
        scores_of: A function from any items (m, k) to their scores (m, k).
    """

    items: Tensor
    scores_of: Callable[[Tensor], Tensor]

    @classmethod
    def of_one_order(cls, scores: Tensor, query: Query, depth: int) -> Self:
        """Return the pool of users who all have the same scores (items)."""
        return cls(top_of_one_order(scores, query, depth)[0], lambda items: scores[items].float())

    @classmethod
    def of_entries(
        cls, own: SparseMatrix, query: Query, depth: int, rest: Callable[[Tensor], Tensor], order: Tensor
    ) -> Self:
        """Return the pool of users who each have scores of their own for a few items, (m, items), sorted in each row.

        Args:
            rest: Gives the scores (m, k) of items (m, k) that a user has none for.
            order: Scores (items) that put those items in the order of `rest`, and break its ties.
        """
        size, of, (rows, columns) = own.shape[1], query.constraints, own.entries()
        keys = F.pad(rows * size + columns, (0, 1), value=2**62)
        values = F.pad(own.values.float(), (0, 1))

        def places_of(users: Tensor, items: Tensor) -> Tensor:
            places = torch.searchsorted(keys, wanted := users * size + items)
            return places.where(keys[places] == wanted, -1)

        def scores_of(items: Tensor) -> Tensor:
            places = places_of(torch.arange(len(items), device=items.device)[:, None], items)
            return values[places].where(places >= 0, rest(items))

        listable = values.clone()
        if of.hidden is not None:
            listable[places_of(of.hidden.users, of.hidden.items)] = -torch.inf
        if of.allowed is not None:
            listable[:-1].masked_fill_(~of.allowed[own.columns], -torch.inf)
        best, _ = top_entries(own.with_values(listable[:-1]), depth)
        lowered = rows[own.values < 0].bincount(minlength=1)
        leaders, _ = top_of_one_order(order, query, depth + int(lowered.max()))  # some may have fallen below the rest
        return cls(torch.cat([best, leaders], dim=1), scores_of)

    def best(self, k: int) -> tuple[Tensor, Tensor]:
        """Return each user's top k items and their scores, as `top_k` does: both (m, k or fewer)."""
        items = self.items.sort().values
        is_filler = F.pad(items.diff() == 0, (1, 0)) | (items < 0)
        places, best = top_k(self.scores_of(items.clamp(min=0)).masked_fill_(is_filler, -torch.inf), k)
        return items.gather(1, places.clamp(min=0)).where(places >= 0, -1), best


class Pooling:
    """Marks a ranker that can tell among which few items each user's best lie."""

    def has_pool(self, query: Query) -> bool:
        """Say whether the catalogue is large, and the query asks for nothing that needs all items' scores."""
        of = query.constraints
        return query.graph.num_items > LARGE_CATALOGUE and of.only_hide and not of.extra_items

    def pool(self, query: Query, depth: int) -> Pool:
        """Return a pool that holds each user's best so many items."""
        raise NotImplementedError


def have_pools(rankers: Sequence[object], query: Query) -> TypeGuard[Sequence[Pooling]]:
    """Say whether all these rankers can answer the query with a pool."""
    return all(isinstance(ranker, Pooling) and ranker.has_pool(query) for ranker in rankers)


def top_of_one_order(scores: Tensor, query: Query, k: int) -> tuple[Tensor, Tensor]:
    """Return each user's top k items and scores (m, k), when all users have the same scores (items)."""
    hidden = query.constraints.hidden
    leaders = _leaders(scores, query.constraints.allowed, k if hidden is None else k + int(hidden.lengths.max()))
    rows = scores[leaders].float().masked_fill_(leaders < 0, -torch.inf).repeat(len(query), 1)
    if hidden is not None:
        by_item, order = leaders.sort()
        places = torch.searchsorted(by_item, hidden.items).clamp_(max=len(leaders) - 1)
        is_leader = by_item[places] == hidden.items
        rows[hidden.users[is_leader], order[places[is_leader]]] = -torch.inf
    places, best = top_k(rows, k)
    return leaders[places].where(places >= 0, -1), best


def _leaders(scores: Tensor, allowed: Tensor | None, count: int) -> Tensor:
    """Return the best so many of the allowed items, best first. Those of a large catalogue are kept for next time."""
    if len(scores) > LARGE_CATALOGUE:
        if scores not in _LEADERS:
            _LEADERS[scores] = top_k(scores[None], _KNOWN_LEADERS)[0][0]
        known = _LEADERS[scores] if allowed is None else _LEADERS[scores][allowed[_LEADERS[scores]]]
        if len(known) >= count:
            return known[:count]
    return top_k((scores if allowed is None else scores.float().masked_fill(~allowed, -torch.inf))[None], count)[0][0]
