"""The loss interface."""

from abc import abstractmethod

from torch import Tensor

from lightrec.plugin import Plugin
from lightrec.step import Step


class Loss(Plugin):
    """Turns a step's scores into the number to minimise. L2 is added apart from it."""

    kind = "loss"

    @abstractmethod
    def forward(self, step: Step) -> Tensor:
        """One number, usually from `step.positive_scores` (B) and `step.negative_scores` (B, n)."""
