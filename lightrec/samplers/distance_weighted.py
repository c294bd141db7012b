import torch
from torch import Tensor

from lightrec.errors import require
from lightrec.samplers.base import Sampler
from lightrec.samplers.miner import DEFAULT_POOL, Miner
from lightrec.step import Negatives, Request


class DistanceWeighted(Miner):
    """Favours the distances that are rare between random unit vectors (Wu et al., 2017)."""

    def __init__(
        self, pool: Sampler = DEFAULT_POOL, count: int = 1, nearest: float = 0.5, farthest: float = 1.4
    ) -> None:
        """
        Args:
            pool: The sampler of the candidates. Its count is the pool's size.
            count: Negatives per positive.
            nearest: Nearer candidates weigh as much as one at this distance.
            farthest: Candidates at this distance or beyond are drawn only if there is no other.
        """
        super().__init__(pool)
        require(count > 0, f"count must be 1 or more, not {count}.")
        require(0 < nearest < farthest < 2, "nearest and farthest must lie between 0 and 2, in that order.")
        self.count, self.nearest, self.farthest = count, nearest, farthest

    def choose(self, request: Request, pool: Negatives) -> Tensor:
        cosines = request.embeddings.cosines(request.users, pool.items_by_row(len(request.users)))
        p = request.embeddings.dim
        distances = (2 - 2 * cosines).clamp(self.nearest**2, self.farthest**2).sqrt()
        log_weights = (2 - p) * distances.log() - (p - 3) / 2 * torch.log1p(-(distances**2) / 4)
        valid = torch.ones_like(cosines, dtype=torch.bool) if pool.valid is None else pool.valid
        near = valid & (2 - 2 * cosines < self.farthest**2)
        uniform = torch.where(valid, 0.0, -1e30)
        log_weights = torch.where(near.any(1, keepdim=True), log_weights.where(near, -torch.inf), uniform)
        return torch.multinomial(log_weights.softmax(1), self.count, replacement=True)
