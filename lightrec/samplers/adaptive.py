"""Hard negatives with an L2 that listens to training."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import pairwise

from torch import Tensor

from lightrec.data.graph import Graph
from lightrec.errors import require
from lightrec.plugin import Progress
from lightrec.samplers.miner import Miner
from lightrec.samplers.shared_uniform import SharedUniform
from lightrec.step import Negatives, Request

_ITEMS_PER_CANDIDATE, _LARGEST_POOL = 100, 128
_EPOCHS_AHEAD, _TINY = 2, 1e-9
_L2_STEPS, _L2_SCALES = (0.7, 1.5), (1 / 8, 4)


class Adaptive(Miner):
    """The hardest few of a pool that is sized by the catalogue, with an L2 that follows the loss."""

    pool: SharedUniform

    def __init__(self, count: int = 4, pool_size: int | None = None, target_loss: float | None = 0.25) -> None:
        """
        Args:
            count: Negatives per positive.
            pool_size: The number of candidates. The default is one for every 100 items, and at most 128.
            target_loss: L2 is raised below this ranking loss, and lowered above it. It suits BPR; null keeps L2.
        """
        super().__init__(SharedUniform(group_size=16))
        require(count > 0, "count must be 1 or more.")
        require(pool_size is None or pool_size >= count, f"pool_size must be at least count, which is {count}.")
        require(target_loss is None or target_loss > 0, "target_loss must be above 0.")
        self.count, self.pool_size, self.target_loss, self.l2_scale = count, pool_size, target_loss, 1.0

    def setup(self, graph: Graph) -> None:
        super().setup(graph)
        by_catalogue = min(graph.num_items // _ITEMS_PER_CANDIDATE, _LARGEST_POOL)
        self.pool.count = self.pool_size or max(by_catalogue, 2 * self.count)

    def observe(self, epochs: Sequence[Mapping[str, float]]) -> None:
        """A low loss means that the training edges are being memorised, and a high one that L2 holds the model back."""
        self.l2_scale = 1.0
        if self.target_loss is not None:
            for before, loss in pairwise(row["train/ranking"] for row in epochs if row):
                heading = loss * (loss / max(before, _TINY)) ** _EPOCHS_AHEAD  # since the loss lags behind L2
                step = _clamped(self.target_loss / max(heading, _TINY), *_L2_STEPS)
                self.l2_scale = _clamped(self.l2_scale * step, *_L2_SCALES)

    def choose(self, request: Request, pool: Negatives) -> Tensor:
        return request.scores(pool).topk(self.count, sorted=False).indices

    def forward(self, request: Request) -> Negatives:
        return replace(super().forward(request), l2_scale=self.l2_scale, l2_averaged=True)

    def report(self, progress: Progress) -> dict[str, float]:
        return {"l2_scale": self.l2_scale}


def _clamped(value: float, low: float, high: float) -> float:
    return min(max(value, low), high)
