import torch.nn.functional as F
from torch import Tensor

from lightrec.errors import require
from lightrec.losses.base import Loss
from lightrec.step import Step


class SampledSoftmax(Loss):
    """Cross-entropy of the positive among its negatives (Wu et al., 2024). Usually trained on Cosine."""

    def __init__(self, temperature: float = 0.13, correction: bool = True) -> None:
        """
        Args:
            temperature: Scores are divided by this. A lower one gives the hardest negatives more weight.
            correction: Subtract from each logit the log of its item's chance to be drawn (Yi et al., 2019).
                It changes nothing for uniform negatives, nor for mined ones, whose chances are unknown.
        """
        super().__init__()
        require(temperature > 0, f"temperature must be above 0, not {temperature}.")
        self.temperature, self.correction = temperature, correction

    def forward(self, step: Step) -> Tensor:
        positive = step.positive_scores.float() / self.temperature
        negative = step.negative_scores.float() / self.temperature
        drawn = step.negatives
        if self.correction and drawn.item_shares is not None:
            log_shares = drawn.item_shares.clamp(min=1e-30).log()
            positive = positive - log_shares[step.positives]
            negative = negative - drawn.by_row(log_shares[drawn.items], len(positive))
        return F.softplus(negative.logsumexp(1) - positive).mean()
