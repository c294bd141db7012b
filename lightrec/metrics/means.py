"""Means over an epoch's steps."""

from torch import Tensor


class RunningMeans:
    """Keeps sums on their device until the epoch ends: logging at every step would be slow."""

    def __init__(self) -> None:
        self._sums: dict[str, tuple[Tensor | float, int]] = {}

    def add(self, figures: dict[str, Tensor]) -> None:
        for name, value in figures.items():
            total, count = self._sums.get(name, (0.0, 0))
            self._sums[name] = (total + value.detach().float(), count + 1)

    def compute(self) -> dict[str, float]:
        return {name: float(total) / count for name, (total, count) in self._sums.items()}
