import torch
import torch.nn.functional as F
from torch import Tensor

from lightrec.embeddings import take
from lightrec.errors import require
from lightrec.losses.base import Loss
from lightrec.step import Step
from lightrec.support.limits import require_memory

_BYTES_PER_SCORE = 16  # with its working copies and its gradient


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


class FullSoftmax(Loss):
    """Cross-entropy of the positive among all items. It takes no negatives, and time in proportion to the catalogue."""

    uses_negatives = False

    def __init__(self, temperature: float = 1.0) -> None:
        """
        Args:
            temperature: Scores are divided by this. Cosines need about 0.1.
        """
        super().__init__()
        require(temperature > 0, f"temperature must be above 0, not {temperature}.")
        self.temperature = temperature

    def forward(self, step: Step) -> Tensor:
        embeddings, users, num_items = step.embeddings, step.users, self.graph.num_items
        # Rows that share a user vector share their scores too.
        _, owners, counts = embeddings.places(users).unique(return_inverse=True, return_counts=True)
        firsts = owners.argsort(stable=True)[counts.cumsum(0) - counts]
        needed, what = _BYTES_PER_SCORE * len(firsts) * num_items, f"A softmax of {len(firsts):,} users over all items"
        require_memory(needed, what, "Lower data.batch_size, or use SampledSoftmax.", users.device)
        if step.scorer._reads_rows:
            items = torch.arange(num_items, device=users.device).expand(len(firsts), -1)
            scores = step.scorer.lookup(embeddings, users[firsts], items)
        else:
            scores = step.scorer.matrix(take(step.user_vectors, firsts), embeddings.items())
        totals = ((scores.float() / self.temperature).logsumexp(1) * counts).sum()
        return totals / len(users) - step.positive_scores.float().mean() / self.temperature
