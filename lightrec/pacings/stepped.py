"""Hacohen and Weinshall's staircases (2019), which count optimiser steps."""

import math
from collections.abc import Sequence

from lightrec.errors import require
from lightrec.pacings.base import Pacing
from lightrec.plugin import Progress


class _Exponential(Pacing):
    def __init__(self, start: float, growth: float) -> None:
        super().__init__()
        require(0 < start <= 1 and growth > 1, "start must be above 0 and at most 1, and growth above 1.")
        self.start, self.growth = start, growth
        self.rises_to_one = math.ceil(math.log(1 / start, growth) - 1e-9)

    def after(self, rises: int) -> float:
        return 1.0 if rises >= self.rises_to_one else self.start * self.growth**rises


class FixedExponential(_Exponential):
    """Grows by a fixed factor at regular steps."""

    def __init__(self, start: float = 0.04, growth: float = 1.9, steps: int = 100) -> None:
        """
        Args:
            start: The first share.
            growth: The factor of each rise.
            steps: Steps between rises.
        """
        super().__init__(start, growth)
        require(steps > 0, f"steps must be 1 or more, not {steps}.")
        self.steps = steps

    def forward(self, progress: Progress) -> float:
        return self.after(progress.step // self.steps)


class VariedExponential(_Exponential):
    """Grows by a fixed factor at the steps that you list."""

    def __init__(
        self, start: float = 0.04, growth: float = 1.9, boundaries: Sequence[int] = (50, 100, 200, 300, 400, 600)
    ) -> None:
        """
        Args:
            start: The first share.
            growth: The factor of each rise.
            boundaries: The steps at which it rises. There must be enough of them to reach 1.
        """
        super().__init__(start, growth)
        require(
            len(boundaries) >= self.rises_to_one,
            f"From {start}, growing by {growth}, it takes {self.rises_to_one} boundaries to reach 1.",
        )
        self.boundaries = boundaries

    def forward(self, progress: Progress) -> float:
        return self.after(sum(progress.step >= boundary for boundary in self.boundaries))


class SingleStep(Pacing):
    """Stays at one share, then jumps to 1."""

    def __init__(self, start: float = 0.04, steps: int = 100) -> None:
        """
        Args:
            start: The first share.
            steps: The step at which it jumps.
        """
        super().__init__()
        require(0 <= start <= 1, f"start must be from 0 to 1, not {start}.")
        self.start, self.steps = start, steps

    def forward(self, progress: Progress) -> float:
        return self.start if progress.step < self.steps else 1.0
