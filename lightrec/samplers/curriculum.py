"""Miners whose window over difficulty ranks moves as training goes on."""

from pathlib import Path

from torch import Tensor

from lightrec.data.graph import Graph
from lightrec.errors import require
from lightrec.models.base import Model
from lightrec.ops.pairs import pair_hash
from lightrec.pacings import FixedExponential, Linear, Pacing, Polynomial
from lightrec.plugin import Default, Progress
from lightrec.ranking.rankers import Ranker
from lightrec.samplers.base import Sampler
from lightrec.samplers.miner import DEFAULT_POOL, Miner
from lightrec.samplers.teacher import teacher_ranker
from lightrec.samplers.uniform import Uniform
from lightrec.samplers.window import Window, draw_in_window
from lightrec.step import Negatives, Request

_EASIEST: Window = (0.0, 0.0)
_EVERYTHING: Window = (0.0, 1.0)


class Curriculum(Miner):
    """Draws from a window over the pool's ranks, 0 easiest and 1 hardest, that moves from start to end."""

    def __init__(
        self,
        pool: Sampler = DEFAULT_POOL,
        pacing: Pacing = Default.of(Linear),
        start: tuple[float, float] = _EVERYTHING,
        end: tuple[float, float] = (0.75, 1.0),
        shuffled: bool = False,
        count: int = 1,
    ) -> None:
        """
        Args:
            pool: The sampler of the candidates. Its count is the pool's size.
            pacing: How fast the window moves.
            start: The first window, as [low, high]. [0, 1] is uniform, [0, 0] the easiest, [1, 1] the hardest.
            end: The last window.
            shuffled: The random control: a fixed hash of each pair takes the place of its difficulty.
            count: Negatives per positive.
        """
        super().__init__(pool)
        for low, high in (start, end):
            require(0 <= low <= high <= 1, f"A window needs 0 <= low <= high <= 1, not [{low}, {high}].")
        require(count > 0, f"count must be 1 or more, not {count}.")
        self.pacing = Default.build(pacing)
        self.start, self.end, self.shuffled, self.count = start, end, shuffled, count

    def window(self, progress: Progress) -> Window:
        share = self.pacing(progress)
        low, high = (first + share * (last - first) for first, last in zip(self.start, self.end, strict=True))
        return low, high

    def difficulty(self, request: Request, pool: Negatives) -> Tensor:
        """Higher is harder: (B, M)."""
        if self.shuffled:
            return pair_hash(request.users[:, None], pool.items_by_row(len(request.users)))
        return request.scores(pool)

    def choose(self, request: Request, pool: Negatives) -> Tensor:
        return draw_in_window(self.difficulty(request, pool), pool.valid, self.window(request.progress), self.count)

    def report(self, progress: Progress) -> dict[str, float]:
        return dict(zip(("window_low", "window_high"), self.window(progress), strict=True))


class CuCo(Curriculum):
    """From the easiest negatives, by the current model, to uniform ones (Chu et al., 2021)."""

    def __init__(self, pool: Sampler = DEFAULT_POOL, pacing: Pacing = Default.of(Polynomial), count: int = 1) -> None:
        """
        Args:
            pool: The sampler of the candidates. Its count is the pool's size.
            pacing: The easiest share of the pool that may be drawn from.
            count: Negatives per positive.
        """
        super().__init__(pool, pacing, _EASIEST, _EVERYTHING, count=count)


class Hacohen(Curriculum):
    """From the easiest negatives, by a frozen teacher, to uniform ones (Hacohen and Weinshall, 2019)."""

    def __init__(
        self,
        teacher: Model | Path | None = None,
        pool: Sampler = Default.of(Uniform, count=25),
        pacing: Pacing = Default.of(FixedExponential),
        count: int = 1,
    ) -> None:
        """
        Args:
            teacher: An earlier run's folder, or an encoder without parameters. The default is popularity.
            pool: The sampler of the candidates. No window is narrower than one of them.
            pacing: The easiest share of the pool that may be drawn from.
            count: Negatives per positive.
        """
        super().__init__(pool, pacing, _EASIEST, _EVERYTHING, count=count)
        self.teacher = teacher

    def setup(self, graph: Graph) -> None:
        super().setup(graph)
        self._ranker: Ranker | None = None

    def difficulty(self, request: Request, pool: Negatives) -> Tensor:
        if self._ranker is None:  # only training needs the teacher, so a finished run opens without it
            self._ranker = teacher_ranker(self.teacher, self.graph)
        return self._ranker.pool_scores(request.users, pool.items_by_row(len(request.users)), self.graph)
