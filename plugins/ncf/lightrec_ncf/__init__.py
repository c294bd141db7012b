"""A learnt scorer."""

from collections.abc import Sequence
from itertools import pairwise

import torch
from torch import Tensor, nn

from lightrec import LightrecError, Parts, Scorer

_NUMBERS_PER_CHUNK = 2**21


class MLP(Scorer):
    """A perceptron on the user and item vectors side by side (He et al., 2017)."""

    def __init__(self, widths: Sequence[int] = (64, 32, 16)) -> None:
        """
        Args:
            widths: The sizes of the hidden layers.
        """
        super().__init__()
        if not widths or min(widths) < 1:
            raise LightrecError(f"widths must list sizes of 1 or more, not {widths}.")
        self.widths = widths
        self.tower = nn.Sequential()
        for inputs, outputs in pairwise([*widths, 1]):
            self.tower.extend([nn.ReLU(), nn.Linear(inputs, outputs)])

    def connect(self, parts: Parts) -> None:
        if not hasattr(self, "from_user"):
            dim = parts.encoder().dim
            # The first layer in two halves, so that a user or an item passes it once, not once per pair.
            self.from_user = nn.Linear(dim, self.widths[0])
            self.from_item = nn.Linear(dim, self.widths[0], bias=False)

    def forward(self, users: Tensor, items: Tensor) -> Tensor:
        return self.tower(self.from_user(users) + self.from_item(items)).squeeze(-1)

    def matrix(self, users: Tensor, items: Tensor) -> Tensor:
        size = max(_NUMBERS_PER_CHUNK // (users.shape[:-1].numel() * max(self.widths)), 1)
        hidden = self.from_user(users).unsqueeze(-2)
        chunks = items.unsqueeze(-3).split(size, dim=-2)
        return torch.cat([self.tower(hidden + self.from_item(chunk)).squeeze(-1) for chunk in chunks], dim=-1)
