"""What a log says of a user and an item without any model, as of a query's time."""

from weakref import WeakKeyDictionary

import torch
from torch import Tensor

from lightrec.data.histories import Histories
from lightrec.data.trends import DAY, decay, trend
from lightrec.ranking.query import Query

_REBUY_PRIOR = 10  # as many users who never came back, so that a rare item's rate is low
_REBUY_RATES: WeakKeyDictionary[Histories, Tensor] = WeakKeyDictionary()


def signals(query: Query, items: Tensor, half_lives: list[float]) -> Tensor:
    """For each user's items (m, n): the item's trends and rebuy rate, and the user's own record with it: (m, n, s)."""
    known, histories, size = query.known, query.histories, query.graph.num_items
    trends = [trend(known, size, half_life) for half_life in (torch.inf, *half_lives)]
    columns = [(counts.take(items) / counts.mean() + 0.01).log() for counts in trends]
    columns.append(histories.lengths.log1p()[:, None].expand_as(items))
    if query.graph.repeats:
        columns.append(_rebuy_rates(known, size)[items])
        columns.extend(_own_record(query, items, half_lives))
    return torch.stack(columns, dim=2)


def _own_record(query: Query, items: Tensor, half_lives: list[float]) -> list[Tensor]:
    """Decayed counts, nearness of the last event in steps and in days, and the user's share of repeats."""
    histories, size = query.histories, query.graph.num_items
    places = histories.users * size + histories.items

    def merged(values: Tensor, reduce: str) -> Tensor:
        return values.new_zeros(len(query) * size).scatter_reduce_(0, places, values, reduce).view(-1, size)

    worths = (decay(histories, query.time, half_life) for half_life in (torch.inf, *half_lives))
    columns = [merged(worth, "sum").gather(1, items).log1p() for worth in worths]
    gaps = [histories.steps_back.float()]
    gaps.append(gaps[0] if histories.times is None or query.time is None else (query.time - histories.times) / DAY)
    columns += [merged(1 / (gap.clamp(min=0) + 2).log(), "amax").gather(1, items) for gap in gaps]
    return [*columns, (query.matrix.row_lengths() / histories.lengths)[:, None].expand_as(items)]


def _rebuy_rates(known: Histories, num_items: int) -> Tensor:
    """The share of each item's users who had it more than once: (items)."""
    if known not in _REBUY_RATES:
        pairs, counts = (known.users * num_items + known.items).unique(return_counts=True)
        again, once = (torch.bincount(of % num_items, minlength=num_items) for of in (pairs[counts > 1], pairs))
        _REBUY_RATES[known] = again / (once + _REBUY_PRIOR)
    return _REBUY_RATES[known]
