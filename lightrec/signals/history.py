"""Signals from the user's own history, as of a query's time."""

import torch
from torch import Tensor

from lightrec.data.trends import DAY, decay
from lightrec.ranking.query import Query
from lightrec.signals.base import DecayedSignal, Signal


class HistoryLength(Signal):
    """The log of the user's number of events."""

    def forward(self, query: Query, candidates: Tensor) -> Tensor:
        return query.had.lengths.log1p()[:, None, None].expand(*candidates.shape, 1)


class OwnRecord(DecayedSignal):
    """How often and how lately the user had the item, and how much the user repeats. It needs data.repeats."""

    def forward(self, query: Query, candidates: Tensor) -> Tensor:
        if not query.graph.repeats:
            return candidates.new_empty(*candidates.shape, 0)
        histories, size = query.had, query.graph.num_items
        places = histories.users * size + histories.items

        def by_candidate(values: Tensor, reduce: str) -> Tensor:
            by_item = values.new_zeros(len(query) * size).scatter_reduce_(0, places, values, reduce)
            return by_item.view(-1, size).gather(1, candidates)

        counts = [by_candidate(decay(histories, query.time, days), "sum").log1p() for days in self.half_lives]
        steps = histories.steps_back.float()
        days = steps if histories.times is None or query.time is None else (query.time - histories.times) / DAY
        recencies = [by_candidate(1 / (gaps.clamp(min=0) + 2).log(), "amax") for gaps in (steps, days)]
        variety = (histories.matrix(size).row_lengths() / histories.lengths.clamp(min=1))[:, None].expand_as(candidates)
        return torch.stack([*counts, *recencies, variety], dim=2)
