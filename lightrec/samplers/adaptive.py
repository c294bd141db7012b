"""A curriculum that listens to training."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from torch import Tensor

from lightrec.data.graph import Graph
from lightrec.errors import require
from lightrec.plugin import Progress
from lightrec.samplers.miner import Miner
from lightrec.samplers.shared_uniform import SharedUniform
from lightrec.step import Negatives, Request

Rows = Sequence[Mapping[str, float]]

_ITEMS_PER_CANDIDATE, _LARGEST_FIRST_POOL, _LARGEST_POOL = 100, 128, 512
_TRIED_FACTORS = (1, 1 / 2, 2, 1 / 4, 4)
_EPOCHS_AHEAD, _TINY = 2, 1e-9
_L2_STEPS, _L2_SCALES = (0.7, 1.5), (1 / 8, 4)


class Adaptive(Miner):
    """The hardest few of a pool whose size follows validation, with an L2 that follows the loss."""

    pool: SharedUniform

    def __init__(
        self, count: int = 4, pool_size: int | None = None, patience: int = 3, target_loss: float | None = 0.25
    ) -> None:
        """
        Args:
            count: Negatives per positive.
            pool_size: The first number of candidates. The default is one for every 100 items, and at most 128.
            patience: After so many validations without a new best Recall, another size is tried.
            target_loss: L2 is raised below this ranking loss, and lowered above it. It suits BPR; null keeps L2.
        """
        super().__init__(SharedUniform(group_size=16))
        require(count > 0 and patience > 0, "count and patience must be 1 or more.")
        require(pool_size is None or pool_size >= count, f"pool_size must be at least count, which is {count}.")
        require(target_loss is None or target_loss > 0, "target_loss must be above 0.")
        self.count, self.pool_size, self.patience, self.target_loss = count, pool_size, patience, target_loss

    def setup(self, graph: Graph) -> None:
        super().setup(graph)
        self.observe([])

    def observe(self, epochs: Rows) -> None:
        own = [row for row in epochs if "sampler/pool_size" in row]
        self.pool.count = self._pool_size(own)
        self.l2_scale = self._l2_scale(own)

    def choose(self, request: Request, pool: Negatives) -> Tensor:
        return request.scores(pool).topk(self.count, sorted=False).indices

    def forward(self, request: Request) -> Negatives:
        return replace(super().forward(request), l2_scale=self.l2_scale, l2_averaged=True)

    def report(self, progress: Progress) -> dict[str, float]:
        return {"pool_size": self.pool.count, "l2_scale": self.l2_scale}

    def _first_size(self) -> int:
        by_catalogue = min(self.graph.num_items // _ITEMS_PER_CANDIDATE, _LARGEST_FIRST_POOL)
        return self.pool_size or max(by_catalogue, 2 * self.count)

    def _pool_size(self, epochs: Rows) -> int:
        """That of the best epoch, or after a stall, one further and further from it. The best epoch is kept anyway."""
        validated = [(recall, row) for row in epochs if (recall := _recall(row)) is not None]
        if not validated:
            return self._first_size()
        best = max(range(len(validated)), key=lambda place: validated[place][0])
        stalls = (len(validated) - 1 - best) // self.patience
        size = validated[best][1]["sampler/pool_size"] * _TRIED_FACTORS[stalls % len(_TRIED_FACTORS)]
        return round(_clamped(size, self.count, max(_LARGEST_POOL, 4 * self._first_size())))

    def _l2_scale(self, epochs: Rows) -> float:
        """A low loss means that the training edges are being memorised, and a high one that L2 holds the model back."""
        if len(epochs) < 2 or self.target_loss is None:
            return 1.0
        before, latest = epochs[-2:]
        loss, size = latest["train/ranking"], latest["sampler/pool_size"]
        if size == before["sampler/pool_size"]:  # the loss lags behind L2, so steer by where it is heading
            loss *= (loss / max(before["train/ranking"], _TINY)) ** _EPOCHS_AHEAD
        target = self.target_loss * (size / epochs[0]["sampler/pool_size"]) ** 0.5  # a larger pool means a higher loss
        step = _clamped(target / max(loss, _TINY), *_L2_STEPS) * (self.pool.count / size) ** 0.25
        return _clamped(latest["sampler/l2_scale"] * step, *_L2_SCALES)


def _recall(row: Mapping[str, float]) -> float | None:
    """At the largest K, if the epoch was validated."""
    recalls = {int(name.partition("@")[2]): row[name] for name in row if name.startswith("validation/recall@")}
    return recalls[max(recalls)] if recalls else None


def _clamped(value: float, low: float, high: float) -> float:
    return min(max(value, low), high)
