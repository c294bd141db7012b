"""The loss interface."""

from abc import abstractmethod
from typing import ClassVar

from torch import Tensor

from lightrec.errors import require
from lightrec.parts import Parts
from lightrec.plugin import Plugin
from lightrec.step import Step


class Loss(Plugin):
    """Turns a step's scores into the number to minimise. L2 is added apart from it.

    Attributes:
        uses_negatives: If false, the model has no sampler, and a step's n is 0.
    """

    kind = "loss"
    uses_negatives: ClassVar[bool] = True

    @abstractmethod
    def forward(self, step: Step) -> Tensor:
        """One number, usually from `step.positive_scores` (B) and `step.negative_scores` (B, n)."""


class CosineLoss(Loss):
    """A loss that makes sense only on cosines, and refuses any other scorer."""

    def connect(self, parts: Parts) -> None:
        require(
            parts.scorer is None or parts.scorer.is_cosine,
            f"{type(self).__name__} works on cosines, which {type(parts.scorer).__name__} does not give. "
            "Add --model.scorer Cosine.",
        )
