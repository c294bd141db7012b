"""Orders: the events that one user had at one time."""

import torch
import torch.nn.functional as F
from torch import Tensor

from lightrec.data.histories import Histories


def order_starts(events: Histories) -> Tensor:
    """Mark the first event of each order: (events). Without times, each event is an order."""
    if events.times is None or not len(events.times):
        return torch.ones_like(events.items, dtype=torch.bool)
    return F.pad((events.times.diff() != 0) | (events.users.diff() != 0), (1, 0), value=True)


def orders_of(events: Histories) -> tuple[Tensor, Histories]:
    """Return each order's user (orders), and its events as a history of its own."""
    starts = order_starts(events).nonzero()[:, 0]
    offsets = F.pad(starts, (0, 1), value=len(events.items))
    return events.users[starts], Histories(offsets, events.items, events.times, events.weights, events.types)
