"""Counts in which an event's worth halves with age."""

import math
from functools import reduce
from weakref import WeakKeyDictionary

import torch
from torch import Tensor

from lightrec.data.histories import Histories
from lightrec.ops import SparseMatrix
from lightrec.ops.precision import precise
from lightrec.ops.sparse import sums_by_key

DAY = 86_400 * 10**6
_LEAST_WEIGHT = 0.05  # or a lapsed user would have no edges to speak of
_COUNTS: WeakKeyDictionary[Histories, dict[float, Tensor]] = WeakKeyDictionary()


def decay(histories: Histories, time: int | None, half_life: float) -> Tensor:
    """Return each event's worth at `time`, for a half-life in days: (events). Without times, all are worth 1."""
    if histories.times is None or time is None:
        return torch.ones(len(histories.items), device=histories.items.device)
    return ((histories.times - time).clamp(max=0).float() / (half_life * DAY)).exp2()


def recency_matrix(histories: Histories, num_items: int, time: int | None, half_life: float) -> SparseMatrix:
    """Return who had what, each pair weighing what its latest event is worth at `time`: (m, items)."""
    worth = decay(histories, time, half_life).clamp(min=_LEAST_WEIGHT)
    return SparseMatrix.from_repeats(histories.users, histories.items, (len(histories), num_items), worth, "amax")


def trend(histories: Histories, num_items: int, half_life: float) -> Tensor:
    """Return each item's decayed count of events, as of the latest: (items). It is cached for the next chunk."""
    counts = _COUNTS.setdefault(histories, {})
    if half_life not in counts:
        blocks = (block for *_, block in histories.blocks())
        sums = (sums_by_key(of.items, precise(decay(of, histories.end, half_life)), num_items) for of in blocks)
        counts[half_life] = reduce(torch.add, sums).float()
    return counts[half_life]


def half_lives(histories: Histories) -> list[float]:
    """Return the half-lives worth trying, in days: for ever, and then by halves from the log's span down."""
    span = 0 if histories.end is None or histories.times is None else histories.end - int(histories.times.min())
    return [math.inf, *(2.0 ** (math.floor(math.log2(span / DAY)) - halvings) for halvings in range(9 if span else 0))]
