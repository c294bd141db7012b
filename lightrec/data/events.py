"""A log's events, each in its part of the split. All edges are derived from these."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any, Literal

import torch
import torch.nn.functional as F
from torch import Tensor

from lightrec.data.histories import Histories
from lightrec.ops.sorting import sorted_values

Part = Literal["train", "validation", "test"]
HeldOutPart = Literal["validation", "test"]
PARTS: tuple[Part, ...] = ("train", "validation", "test")
HELD_OUT: tuple[HeldOutPart, ...] = ("validation", "test")

# A filtered event is in the log, and so counts as seen, but in no part.
Label = Part | Literal["filtered"]
LABELS: tuple[Label, ...] = (*PARTS, "filtered")


@dataclass(frozen=True, eq=False)
class Events:
    """Every user's history, and each event's place in `LABELS` as uint8: (events)."""

    histories: Histories
    labels: Tensor

    @classmethod
    def of(cls, num_users: int, users: Tensor, items: Tensor, labels: Tensor, *columns: Tensor | None) -> Events:
        """Build the histories from events in the log's order. `columns` are the times, weights and types."""
        histories, order = Histories.with_order(num_users, users, items, *columns)
        return cls(histories, labels[order].byte())

    @classmethod
    def of_known(cls, num_users: int, pairs: Tensor, *columns: Tensor | None) -> Events:
        """Build training events from pairs (2, n) and their `columns`, without those whose user or item is -1."""
        is_known = (pairs >= 0).all(0)
        users, items = pairs[:, is_known]
        return cls.of(
            num_users, users, items, torch.zeros(len(users)), *(None if of is None else of[is_known] for of in columns)
        )

    def are(self, *labels: Label) -> Tensor:
        """Mark the events that have one of these labels: (events)."""
        return (sum(1 << LABELS.index(label) for label in set(labels)) >> self.labels).bitwise_and_(1).view(torch.bool)

    def select(self, *labels: Label) -> Histories:
        return self.histories.filter(self.are(*labels))

    def pairs(self) -> Tensor:
        """Return each event's user and item: (2, events)."""
        return torch.stack([self.histories.users, self.histories.items])

    def edges(self, *labels: Label) -> tuple[Tensor, Tensor | None]:
        """Return these events' distinct pairs (2, n), sorted by user and then by item, and their summed weights (n)."""
        keys, sums = [], []
        for first, places, block in self.histories.blocks():
            chosen = Events(block, self.labels[places]).select(*labels)
            of_events = chosen.users.add_(first).bitwise_left_shift_(32).add_(chosen.items)
            keys.append(own := sorted_values(of_events).unique_consecutive())
            if chosen.weights is not None:
                zeros = chosen.weights.new_zeros(len(own))
                sums.append(zeros.index_add_(0, torch.searchsorted(own, of_events), chosen.weights))
        edges = keys[0].new_empty(2, sum(map(len, keys)))
        torch.bitwise_and(torch.cat(keys, out=edges[0]), 0xFFFFFFFF, out=edges[1])
        edges[0] >>= 32
        return edges, torch.cat(sums) if sums else None

    def relabelled(self, marked: Tensor, label: Label) -> Events:
        return replace(self, labels=self.labels.masked_fill(marked, LABELS.index(label)))

    def with_filtered(self, pairs: Tensor) -> Events:
        """Return the events with a filtered one more for each pair (2, n), which is a copy of the first in all else."""
        own, places = self.histories, F.pad(torch.arange(len(self.labels)), (0, pairs.shape[1]))
        columns = (None if column is None else column[places] for column in (own.times, own.weights, own.types))
        labels = F.pad(self.labels, (0, pairs.shape[1]), value=LABELS.index("filtered"))
        users, items = torch.cat([self.pairs(), pairs], dim=1)
        return Events.of(len(own), users, items, labels, *columns)

    def to_state(self) -> dict[str, Any]:
        histories = self.histories
        columns = {"items": histories.items.int(), "times": histories.times, "weights": histories.weights}
        return {"offsets": histories.offsets, **columns, "types": histories.types, "labels": self.labels}

    @classmethod
    def from_state(cls, state: dict[str, Any], copy: bool = True) -> Events:
        """Rebuild the events, from copies of the tensors unless the file that maps them is never overwritten."""
        own: dict[str, Any] = {name: None if of is None else of.to("cpu", copy=copy) for name, of in state.items()}
        return cls(
            Histories(own["offsets"], own["items"].long(), *map(own.get, ("times", "weights", "types"))), own["labels"]
        )
