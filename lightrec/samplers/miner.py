"""Samplers that choose from another sampler's candidates."""

from abc import abstractmethod

import torch
from torch import Tensor

from lightrec.errors import require
from lightrec.plugin import Default
from lightrec.samplers.base import Sampler
from lightrec.samplers.uniform import Uniform
from lightrec.step import Negatives, Request

DEFAULT_POOL = Default.of(Uniform, count=16)


class Miner(Sampler):
    """Draws a pool of candidates and picks from it, without gradients. Write `choose`."""

    def __init__(self, pool: Sampler = DEFAULT_POOL) -> None:
        """
        Args:
            pool: The sampler of the candidates. Its count is the pool's size.
        """
        super().__init__()
        self.pool = Default.build(pool)

    @abstractmethod
    def choose(self, request: Request, pool: Negatives) -> Tensor:
        """For each row, the places in the pool of its negatives: (B, n), from `request.scores(pool)` (B, M)."""

    @torch.no_grad()
    def forward(self, request: Request) -> Negatives:
        pool = self.pool(request)
        require(
            pool.items is not None, f"A pool must hold items, but {type(self.pool).__name__} gives synthetic negatives."
        )
        places = self.choose(request, pool)
        rows = len(request.users)
        require(
            places.dim() == 2 and len(places) == rows,
            f"{type(self).__name__}.choose must return ({rows}, n) places, not {tuple(places.shape)}.",
        )
        groups = torch.arange(rows, device=places.device)[:, None] // pool.group_size
        return Negatives(pool.items[groups, places], valid=None if pool.valid is None else pool.valid.gather(1, places))
