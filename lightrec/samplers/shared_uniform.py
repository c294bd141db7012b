import math

import torch

from lightrec.errors import require
from lightrec.ops.membership import contains_shared
from lightrec.samplers.base import Sampler, require_room
from lightrec.step import Negatives, Request


class SharedUniform(Sampler):
    """Uniform items shared by a group of rows: many negatives for little time."""

    def __init__(self, count: int = 256, group_size: int = 512, filtered: bool = True) -> None:
        """
        Args:
            count: Negatives per group, and so per row.
            group_size: Rows per group.
            filtered: Whether a row ignores its user's training items. UltraGCN's and SimpleX's authors do not.
        """
        super().__init__()
        require(count > 0 and group_size > 0, "count and group_size must be 1 or more.")
        self.count, self.group_size, self.filtered = count, group_size, filtered

    def forward(self, request: Request) -> Negatives:
        require_room(request, self.count)
        users = request.users
        size = min(self.group_size, len(users))
        items = torch.randint(self.graph.num_items, (math.ceil(len(users) / size), self.count), device=users.device)
        valid = ~contains_shared(self.excluded, users, items, size) if self.filtered else None
        return Negatives(items, group_size=size, valid=valid)
