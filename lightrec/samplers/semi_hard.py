import torch
from torch import Tensor

from lightrec.samplers.miner import Miner
from lightrec.step import Negatives, Request


class SemiHard(Miner):
    """The hardest candidate that scores below the positive, or else the easiest (Schroff et al., 2015)."""

    def choose(self, request: Request, pool: Negatives) -> Tensor:
        scores = request.scores(pool)
        if pool.valid is not None:
            scores = scores.where(pool.valid, torch.inf)
        below = scores < request.positive_scores()[:, None]
        return torch.where(below.any(1), scores.where(below, -torch.inf).argmax(1), scores.argmin(1))[:, None]
