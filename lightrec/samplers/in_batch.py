import math

import torch

from lightrec.errors import require
from lightrec.ops.membership import contains_shared
from lightrec.samplers.base import Sampler, require_room
from lightrec.step import Negatives, Request


class InBatch(Sampler):
    """The positives of the other rows in a group, which score as one matrix product."""

    def __init__(self, group_size: int = 512) -> None:
        """
        Args:
            group_size: Rows per group, and so negatives per row.
        """
        super().__init__()
        require(group_size > 1, f"group_size must be 2 or more, not {group_size}.")
        self.group_size = group_size

    def forward(self, request: Request) -> Negatives:
        rows = len(request.users)
        size = min(self.group_size, rows)
        require_room(request, size)
        places = torch.arange(math.ceil(rows / size) * size, device=request.users.device)
        items = request.positives[places % rows].view(-1, size)  # the first rows fill up the last group
        valid = ~contains_shared(self.excluded, request.users, items, size)
        return Negatives(items, group_size=size, valid=valid, item_shares=request.item_shares)
