from torch import Tensor

from lightrec.errors import require
from lightrec.plugin import Progress
from lightrec.samplers.base import Sampler
from lightrec.samplers.miner import DEFAULT_POOL, Miner
from lightrec.samplers.window import draw_in_window
from lightrec.step import Negatives, Request


class DNS(Miner):
    """Dynamic negative sampling: one of the pool's highest-scoring items (Zhang et al., 2013; Shi et al., 2023)."""

    def __init__(self, pool: Sampler = DEFAULT_POOL, hardest: int = 1, count: int = 1) -> None:
        """
        Args:
            pool: The sampler of the candidates. Its count is the N of DNS(M, N).
            hardest: The M of DNS(M, N): negatives are drawn uniformly from this many of the hardest.
            count: Negatives per positive.
        """
        super().__init__(pool)
        require(hardest > 0 and count > 0, "hardest and count must be 1 or more.")
        self.hardest, self.count = hardest, count
        self.window = (0.0, 1.0)

    def choose(self, request: Request, pool: Negatives) -> Tensor:
        scores = request.scores(pool)
        size = scores.shape[1]
        self.window = (max(1 - self.hardest / size, 0.0), 1.0)
        if pool.valid is None:
            return draw_in_window(scores, None, self.window, self.count)
        low = (1 - self.hardest / pool.valid.sum(1, keepdim=True)).clamp(min=0)
        return draw_in_window(scores, pool.valid, (low, 1.0), self.count)

    def report(self, progress: Progress) -> dict[str, float]:
        return {"window_low": self.window[0], "window_high": self.window[1]}
