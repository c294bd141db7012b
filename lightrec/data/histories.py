"""Users' events, in order."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from operator import itemgetter
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from lightrec.ops.membership import EntrySet
from lightrec.ops.precision import has_float64
from lightrec.ops.sorting import stable_order
from lightrec.ops.sparse import SparseMatrix, row_entries

_EVENTS_PER_BLOCK = 2**22


@dataclass(frozen=True, eq=False)
class Histories:
    """The events of m users, user by user and oldest first. Without times, or among equal ones, the log's order holds.

    An item occurs as often as the user had it. `histories[user]` is that user's alone:

    >>> users, items, times = torch.tensor([[1, 0, 1], [7, 8, 9], [30, 20, 10]])
    >>> Histories.of_events(2, users, items, times)[1].items
    tensor([9, 7])

    Attributes:
        offsets: Where each user's events start, and where the last end, (m + 1).
        items: Item rows, (events).
        times: Microseconds since 1970 as int64, (events), or None if the log has no times.
        weights: (events), or None if the log has no weights.
        types: Each event's place in `graph.types` as uint8, (events), or None if the log has no types.
    """

    offsets: Tensor
    items: Tensor
    times: Tensor | None = None
    weights: Tensor | None = None
    types: Tensor | None = None

    @classmethod
    def of_events(
        cls,
        num_users: int,
        users: Tensor,
        items: Tensor,
        times: Tensor | None = None,
        weights: Tensor | None = None,
        types: Tensor | None = None,
    ) -> Histories:
        """Build the histories from events in the log's order."""
        return cls.with_order(num_users, users, items, times, weights, types)[0]

    @classmethod
    def with_order(
        cls, num_users: int, users: Tensor, items: Tensor, times: Tensor | None, *columns: Tensor | None
    ) -> tuple[Histories, Tensor]:
        """Build the histories as `of_events` does, and also return the place that each event had in the log."""
        order = stable_order(users if times is None else times)
        if times is not None:
            order = order[stable_order(users[order])]
        offsets = F.pad(torch.bincount(users, minlength=num_users).cumsum(0), (1, 0))
        return cls(offsets, items.long(), times, *columns)._map(
            offsets, lambda column: column.index_select(0, order)
        ), order

    def __len__(self) -> int:
        return self.offsets.shape[0] - 1

    def __iter__(self) -> Iterator[Histories]:
        return (self[user] for user in range(len(self)))

    def __getitem__(self, users: int | Tensor) -> Histories:
        """Those of one user, or of several (n). Row -1 stands for an unknown user, whose history is empty."""
        rows = torch.as_tensor(users, device=self.offsets.device).reshape(-1)
        if len(rows) == 1 and (row := int(rows)) >= 0:  # a live service asks for one user, and slices cost nothing
            start, end = int(self.offsets[row]), int(self.offsets[row + 1])
            return self._map(rows.new_tensor([0, end - start]), lambda column: column[start:end])
        offsets, places = row_entries(self.offsets, rows)
        return self._map(offsets, lambda column: column.index_select(0, places))

    @cached_property
    def end(self) -> int | None:
        """The time of the latest event, if there is one."""
        return None if self.times is None or not len(self.times) else int(self.times.max())

    @property
    def lengths(self) -> Tensor:
        """Events per user: (m)."""
        return self.offsets.diff()

    @property
    def users(self) -> Tensor:
        """Whose each event is, from 0 to m - 1: (events)."""
        if len(self) == 1:
            return torch.zeros_like(self.items)
        return torch.repeat_interleave(self.lengths, output_size=len(self.items))

    @property
    def steps_back(self) -> Tensor:
        """How many of its user's events come after each: (events)."""
        return self.offsets[1:][self.users] - torch.arange(1, len(self.items) + 1, device=self.items.device)

    def latest(self, count: int) -> Histories:
        """The same users, each with at most so many events."""
        return self.filter(self.steps_back < count)

    def filter(self, kept: Tensor) -> Histories:
        """The same users, with the events that `kept` (events) marks."""
        if len(places := kept.nonzero()[:, 0]) == len(kept):
            return self
        return self._map(torch.searchsorted(places, self.offsets), lambda column: column.index_select(0, places))

    def blocks(self) -> Iterator[tuple[int, slice, Histories]]:
        """Yield runs of users whose events are few enough to copy: the first's row, their events' places, and them."""
        starts = torch.arange(0, len(self.items), _EVENTS_PER_BLOCK, device=self.offsets.device)[1:]
        for first, end in pairwise([0, *torch.searchsorted(self.offsets, starts).tolist(), len(self)]):
            places = slice(int(self.offsets[first]), int(self.offsets[end]))
            yield first, places, self._map(self.offsets[first : end + 1] - places.start, itemgetter(places))

    def without(self, others: Histories) -> Histories:
        """Return the same users without their events on the items that they have in `others`."""
        if not len(others.items):
            return self
        return self.filter(~EntrySet(torch.stack([others.users, others.items])).contains(self.users, self.items))

    def merged(self, later: Histories) -> Histories:
        """Both sets of events of the same users. Times, weights and types stay if both have them."""
        pairs = [
            [getattr(side, name) for side in (self, later)] for name in ("users", "items", "times", "weights", "types")
        ]
        columns: list[Any] = [None if any(side is None for side in pair) else torch.cat(pair) for pair in pairs]
        return Histories.of_events(len(self), *columns)

    def matrix(self, num_items: int) -> SparseMatrix:
        """Who had what: a binary (m, items) matrix."""
        if len(self) == 1:
            items = self.items.unique()
            return SparseMatrix(items.new_tensor([0, len(items)]), items, torch.ones_like(items).float(), num_items)
        return SparseMatrix.from_pairs(self.users, self.items, (len(self), num_items))

    def to(self, device: torch.device) -> Histories:
        if self.items.device == device:
            return self

        def moved(column: Tensor) -> Tensor:
            return (column.float() if column.is_floating_point() and not has_float64(device) else column).to(device)

        return self._map(self.offsets.to(device), moved)

    def _map(self, offsets: Tensor, change: Callable[[Tensor], Tensor]) -> Histories:
        columns = (None if column is None else change(column) for column in (self.times, self.weights, self.types))
        return Histories(offsets, change(self.items), *columns)
