"""Signals of the candidate item alone, as of a query's time."""

from weakref import WeakKeyDictionary

import torch
from torch import Tensor

from lightrec.data.histories import Histories
from lightrec.data.trends import trend
from lightrec.ranking.query import Query
from lightrec.signals.base import DecayedSignal, Signal

_REBUY_PRIOR = 10  # as many users who never came back, so that a rare item's rate is low
_REBUY_RATES: WeakKeyDictionary[Histories, Tensor] = WeakKeyDictionary()


class ItemTrend(DecayedSignal):
    """How well the item sells lately. It is the log of its decayed count of events, over the mean item's."""

    def forward(self, query: Query, candidates: Tensor) -> Tensor:
        trends = (trend(query.known, query.graph.num_items, half_life) for half_life in self.half_lives)
        return torch.stack([counts.take(candidates) / counts.mean() for counts in trends], dim=2).add_(0.01).log_()


class RebuyRate(Signal):
    """The share of the item's users who had it more than once. Without data.repeats, it gives no value."""

    def forward(self, query: Query, candidates: Tensor) -> Tensor:
        known, size = query.known, query.graph.num_items
        if not query.graph.repeats:
            return candidates.new_empty(*candidates.shape, 0)
        if known not in _REBUY_RATES:
            pairs, counts = (known.users * size + known.items).unique(return_counts=True)
            again, once = (torch.bincount(of % size, minlength=size) for of in (pairs[counts > 1], pairs))
            _REBUY_RATES[known] = again / (once + _REBUY_PRIOR)
        return _REBUY_RATES[known][candidates, None]
