import torch
import torch.nn.functional as F
from torch import Tensor

from lightrec.data.graph import Graph
from lightrec.errors import require
from lightrec.losses.base import Loss
from lightrec.ops.membership import contains_shared
from lightrec.ops.sparse import owned_entries
from lightrec.plugin import Progress
from lightrec.step import MASKED_SCORE, Step

_USERS_AT_ONCE = 4096


class SLAtK(Loss):
    """SL@K: a sampled softmax in which a positive counts by how near it is to its user's top K (Yang et al., 2025).

    Attributes:
        thresholds: An estimate of each user's K-th highest score, (users).
    """

    thresholds: Tensor

    def __init__(
        self, k: int = 20, temperature: float = 0.13, softness: float = 1.5, period: int = 5, sample: int = 1000
    ) -> None:
        """
        Args:
            k: The length of the list that matters.
            temperature: As that of SampledSoftmax.
            softness: How slowly a positive's weight rises with its lead over the threshold, tau_w in the paper.
            period: The thresholds are estimated again every so many epochs.
            sample: They are estimated from the user's positives and so many uniform items.
        """
        super().__init__()
        require(min(k, temperature, softness, period) > 0 and sample >= k, "All must be above 0, and sample k or more.")
        self.k, self.temperature, self.softness, self.period, self.sample = k, temperature, softness, period, sample
        self._is_due = False

    def setup(self, graph: Graph) -> None:
        super().setup(graph)
        if len(getattr(self, "thresholds", ())) != graph.num_users:
            self.register_buffer("thresholds", torch.zeros(graph.num_users, device=graph.edges.device))

    def start_epoch(self, progress: Progress) -> None:
        self._is_due = round(progress.epochs) % self.period == 0

    def forward(self, step: Step) -> Tensor:
        if self._is_due:
            everyone = torch.arange(self.graph.num_users, device=step.users.device)
            self.thresholds.copy_(torch.cat([self.kth_scores(step, of) for of in everyone.split(_USERS_AT_ONCE)]))
            self._is_due = False
        positive, negative = step.positive_scores.float(), step.negative_scores.float()
        weights = torch.sigmoid((positive - self.thresholds[step.users]) / self.softness)
        return (weights * F.softplus((negative / self.temperature).logsumexp(1) - positive / self.temperature)).mean()

    @torch.no_grad()
    def kth_scores(self, step: Step, users: Tensor) -> Tensor:
        """Return the K-th highest score of each of these users (m), among its positives and a sample of items: (m)."""
        matrix, k = self.graph.matrix, min(self.k, self.graph.num_items)
        items = torch.randperm(self.graph.num_items, device=users.device)[None, : self.sample]
        sampled = step.scorer.lookup(step.embeddings, users, items.expand(len(users), -1))
        best = sampled.masked_fill(contains_shared(matrix, users, items, len(users)), MASKED_SCORE).topk(k).values
        owners, places = owned_entries(matrix.offsets, users)
        own = step.scorer.lookup(step.embeddings, users[owners], matrix.columns[places, None].long())[:, 0]
        scores, order = torch.cat([own, best.flatten()]).sort(descending=True)
        owners = torch.cat([owners, torch.arange(len(users), device=users.device).repeat_interleave(k)])[order]
        counts = self.graph.user_degrees[users] + k
        return scores[owners.argsort(stable=True)][counts.cumsum(0) - counts + k - 1]
