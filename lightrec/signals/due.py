"""How overdue an item is, for a user who has had it."""

from weakref import WeakKeyDictionary

import torch
from torch import Tensor

from lightrec.data.histories import Histories
from lightrec.data.orders import order_starts
from lightrec.data.trends import DAY
from lightrec.ranking.query import Query
from lightrec.signals.base import Signal

_PRIOR = 2  # as many usual intervals, so that one odd interval does not decide
_INTERVALS: WeakKeyDictionary[Histories, Tensor] = WeakKeyDictionary()


class Due(Signal):
    """The time since the user last had the item, against the item's usual interval, the user's, and the pair's own.

    It needs data.repeats and times. Intervals are geometric means, in days.
    """

    def forward(self, query: Query, candidates: Tensor) -> Tensor:
        had, size, now = query.had, query.graph.num_items, query.time
        if not query.graph.repeats or had.times is None or now is None:
            return candidates.new_empty(*candidates.shape, 0)
        if query.known not in _INTERVALS:
            pairs, gaps = _gaps(query.known.users * size + query.known.items, query.known)
            _INTERVALS[query.known] = _mean(pairs % size, gaps, size, gaps.sum() / max(len(gaps), 1))
        of_items, orders = _INTERVALS[query.known], had.filter(order_starts(had))
        of_user = _mean(*_gaps(orders.users, orders), len(query), of_items.mean())[:, None].expand_as(candidates)
        pairs, places = (had.users * size + had.items).unique(return_inverse=True)
        of_pairs = _mean(*_gaps(places, had), len(pairs), of_items[pairs % size])
        waits = torch.zeros_like(of_pairs).scatter_reduce_(
            0, places, _log_days(now - had.times), "amin", include_self=False
        )
        wanted = candidates + size * torch.arange(len(query), device=candidates.device)[:, None]
        found = torch.searchsorted(pairs, wanted)
        pairs, waits, of_pairs = (torch.cat([of, of.new_full((1,), -1)])[found] for of in (pairs, waits, of_pairs))
        of_item = of_items[candidates]
        overdue = [(waits - usual) * (pairs == wanted) for usual in (of_item, of_user, of_pairs)]
        return torch.stack([*overdue, of_item, of_user], dim=2)


def _gaps(keys: Tensor, events: Histories) -> tuple[Tensor, Tensor]:
    """Return the key and the log length of each interval between two events with one key, given the keys (events)."""
    assert events.times is not None
    keys, order = keys.sort(stable=True)
    gaps = events.times[order].diff()
    is_interval = (keys.diff() == 0) & (gaps > 0)
    return keys[1:][is_interval], _log_days(gaps[is_interval])


def _mean(keys: Tensor, values: Tensor, size: int, prior: Tensor) -> Tensor:
    """Return the mean of the values of each key, drawn towards a prior: (size)."""
    sums = values.new_zeros(size).index_add_(0, keys, values)
    return (sums + _PRIOR * prior) / (keys.bincount(minlength=size) + _PRIOR)


def _log_days(gaps: Tensor) -> Tensor:
    return (gaps.clamp(min=0) / DAY).log1p()
