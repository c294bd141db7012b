"""CuCo's pacing curves (Chu et al., 2021), over a number of epochs."""

import math

from lightrec.errors import require
from lightrec.pacings.base import Pacing
from lightrec.plugin import Progress


class _OverEpochs(Pacing):
    def __init__(self, epochs: float = 20) -> None:
        """
        Args:
            epochs: When the curve reaches 1.
        """
        super().__init__()
        require(epochs > 0, f"epochs must be above 0, not {epochs}.")
        self.epochs = epochs

    def done(self, progress: Progress) -> float:
        return min(progress.epochs / self.epochs, 1.0)


class Linear(_OverEpochs):
    """t / T."""

    def forward(self, progress: Progress) -> float:
        return self.done(progress)


class Polynomial(_OverEpochs):
    """(t / T) ^ power."""

    def __init__(self, epochs: float = 20, power: float = 0.5) -> None:
        """
        Args:
            epochs: When the curve reaches 1.
            power: Below 1 the curve starts fast, and above 1 slowly.
        """
        super().__init__(epochs)
        require(power > 0, f"power must be above 0, not {power}.")
        self.power = power

    def forward(self, progress: Progress) -> float:
        return self.done(progress) ** self.power


class Logarithmic(_OverEpochs):
    """1 + 0.1 ln(t / T + e^-10), which starts very fast."""

    def forward(self, progress: Progress) -> float:
        return min(max(1 + 0.1 * math.log(self.done(progress) + math.exp(-10)), 0.0), 1.0)
