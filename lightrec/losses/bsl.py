from torch import Tensor

from lightrec.errors import require
from lightrec.losses.base import Loss
from lightrec.step import Step


class BSL(Loss):
    """Bilateral softmax: the positive is left out of the sum, which has its own weight (Wu et al., 2024)."""

    def __init__(self, temperature: float = 0.12, ratio: float = 0.84) -> None:
        """
        Args:
            temperature: Scores are divided by this.
            ratio: The weight of the negatives' term, the "second temperature" of the authors' code.
        """
        super().__init__()
        require(temperature > 0 and ratio > 0, "temperature and ratio must be above 0.")
        self.temperature, self.ratio = temperature, ratio

    def forward(self, step: Step) -> Tensor:
        negatives = (step.negative_scores.float() / self.temperature).logsumexp(1)
        if step.negatives.valid is not None:
            negatives = negatives.where(step.negatives.valid.any(1), 0)
        return (self.ratio * negatives - step.positive_scores / self.temperature).mean()
