"""The order that a user is filling: its query, what is bought with it, and validation orders to learn from."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self
from weakref import WeakKeyDictionary

import torch
from torch import Tensor

from lightrec.data.histories import Histories
from lightrec.data.orders import orders_of
from lightrec.data.trends import decay
from lightrec.ops import SparseMatrix
from lightrec.ranking.query import Query
from lightrec.ranking.rankers import Ranker
from lightrec.ranking.validation import Validation

_MOST_EVENTS = 2_000_000  # the latest, since each request reads them all
_MOST_BASKETS, _MOST_GIVEN = 4000, 4
_ORDERS: WeakKeyDictionary[Histories, "_Orders"] = WeakKeyDictionary()


def with_baskets(query: Query, baskets: Histories) -> Query:
    """Return the query whose users have just chosen these items, which join their histories."""
    alone = Query.of_items(query.graph, baskets.items).histories
    times = None if alone.times is None or query.time is None else torch.full_like(alone.times, query.time)
    baskets = replace(alone, offsets=baskets.offsets, times=times)
    query = replace(
        query,
        users=query.users.where(baskets.lengths == 0, -1),
        histories=query.had.merged(baskets),
        with_untrained=None if query.with_untrained is None else query.with_untrained.merged(baskets),
        basket=baskets,
    )
    return query if query.activity is None else query.with_activity(query.activity.merged(baskets))


class BoughtTogether(Ranker):
    """Scores an item by the earlier orders that hold it, each counting by its likeness to the basket and its age."""

    def __init__(self, half_life: float, power: float) -> None:
        """A higher `power` favours the orders that hold more of the basket."""
        self.half_life, self.power = half_life, power

    def answer(self, query: Query) -> Tensor:
        assert query.basket is not None
        if query.known not in _ORDERS:
            _ORDERS[query.known] = _Orders.of(query.known, query.graph.num_items)
        orders = _ORDERS[query.known]
        likeness = orders.items.multiply(query.basket.matrix(query.graph.num_items).dense_transposed() * orders.rarity)
        worth = decay(orders.firsts, query.known.end, self.half_life) * orders.focus
        return orders.of_items.multiply(likeness.pow_(self.power).mul_(worth[:, None])).T.contiguous()


@dataclass(frozen=True)
class _Orders:
    """The latest orders of several items, as a matrix (orders, items), its transpose and each one's first event."""

    items: SparseMatrix
    of_items: SparseMatrix
    firsts: Histories
    rarity: Tensor
    focus: Tensor

    @classmethod
    def of(cls, known: Histories, num_items: int) -> Self:
        if known.times is not None and len(known.times) > _MOST_EVENTS:
            known = known.filter(known.times >= known.times.kthvalue(len(known.times) - _MOST_EVENTS).values)
        _, orders = orders_of(known)
        orders = orders[(orders.lengths > 1).nonzero()[:, 0]]
        of_items = (items := orders.matrix(num_items)).transposed()
        rarity = (of_items.row_lengths() + 10.0).rsqrt()[:, None]
        return cls(items, of_items, orders.latest(1), rarity, items.row_lengths().float().rsqrt())


@dataclass(frozen=True, eq=False, kw_only=True)
class BasketValidation(Validation):
    """Validation orders, each cut into a basket and the rest. The rows of `users` and `held_out` are the baskets."""

    baskets: Query

    @classmethod
    def of_orders(cls, validation: Validation) -> Self | None:
        """Give a few random items of each order, once as a guest's and once as its own user's."""
        graph, events = validation.graph, validation.events
        owners, orders = orders_of(events.filter(graph.item_degrees[events.items] > 0))
        whole = orders.matrix(graph.num_items)
        if not len(rows := (whole.row_lengths() > 1).nonzero()[:, 0]):
            return None
        rows = rows[:: -(-2 * len(rows) // _MOST_BASKETS)]
        users, whole = torch.cat([owners[rows], torch.full_like(rows, -1)]), whole.take_rows(rows.repeat(2))
        generator, (places, items) = torch.Generator().manual_seed(0), whole.entries()
        order = torch.randperm(len(items), generator=generator).to(items.device)
        shuffled = Histories.of_events(len(users), places[order], items[order])
        counts = torch.randint(1, _MOST_GIVEN + 1, (len(users),), generator=generator).to(items.device)
        is_given = shuffled.steps_back < counts.minimum(shuffled.lengths - 1)[shuffled.users]
        given, rest = shuffled.filter(is_given), shuffled.filter(~is_given).matrix(graph.num_items)
        query = with_baskets(validation.everyone[users], given)
        query = replace(query, constraints=query.constraints.hiding(given), is_validation=True)
        numbers = torch.arange(len(users), device=users.device)
        return cls(**vars(replace(validation, users=numbers, held_out=rest, absent=numbers[:0])), baskets=query)

    @cached_property
    def query(self) -> Query:
        return self.baskets[self.users]
