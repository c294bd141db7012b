"""The items that some rankers put high for validation users, on which weights and settings are cheap to try."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import torch
import torch.nn.functional as F
from torch import Tensor

from lightrec.ops.membership import EntrySet
from lightrec.ops.topk import top_k
from lightrec.ranking.accuracy import LONG_NDCG, Accuracy
from lightrec.ranking.ensemble import pooled
from lightrec.ranking.query import Query, by_chunks
from lightrec.ranking.rankers import Ranker
from lightrec.ranking.validation import Validation

_SELECTIONS = 10
_NEGLIGIBLE = 0.002  # of the accuracy


@dataclass(frozen=True)
class Candidates:
    """For each of m users, the n items that any of p rankers puts high.

    Attributes:
        scores: Each ranker's scores, on one scale, (m, n, p).
        is_filler: True for a repeated item, or for an empty slot, (m, n).
        is_hit: True for a held-out item, (m, n).
        held_out_counts: Each user's number of held-out items, (m).
    """

    scores: Tensor
    is_filler: Tensor
    is_hit: Tensor
    held_out_counts: Tensor

    @classmethod
    @torch.no_grad()
    def of(cls, rankers: Sequence[Ranker], validation: Validation) -> Self:
        """Pool the best items of these rankers for each validation user."""

        def of_chunk(query: Query) -> tuple[Tensor, Tensor]:
            items, scores_of = pooled(rankers, query, validation.metric.k * 5 // 4)  # a list's end needs a few more
            return (items := items.sort().values), scores_of(items)

        pool, scores = by_chunks(of_chunk, validation.query)
        is_filler = F.pad(pool.diff() == 0, (1, 0)) | (pool < 0)
        is_hit = EntrySet(validation.held_out.entries()).contains(validation.users[:, None], pool) & ~is_filler
        return cls(scores, is_filler, is_hit, validation.held_out_counts)

    def hits(self, weights: Tensor, k: int) -> Tensor:
        """Mark the held-out items in the top k of the rankers' weighted sum, by rank: (m, k or fewer)."""
        places, _ = top_k((self.scores @ weights).masked_fill_(self.is_filler, -torch.inf), k)
        return self.is_hit.gather(1, places.clamp(min=0)) & (places >= 0)

    def accuracy(self, weights: Tensor | None = None, metric: Accuracy = LONG_NDCG) -> float:
        """Return the metric of the rankers' sum under these weights (p), which are equal by default."""
        weights = self.scores.new_ones(self.scores.shape[2]) if weights is None else weights
        return metric(self.hits(weights, metric.k), self.held_out_counts)

    def without_idle(self, weights: Tensor) -> Tensor:
        """Take the weight (p) from each ranker, the lightest first, whose loss would hardly show in the accuracy."""
        least = (1 - _NEGLIGIBLE) * self.accuracy(weights)
        for place in weights.argsort(stable=True)[int((weights == 0).sum()) : -1]:
            fewer = F.normalize(weights.index_fill(0, place, 0), p=1, dim=0)
            weights = fewer if self.accuracy(fewer) >= least else weights
        return weights

    def best_weights(self) -> Tensor:
        """Choose the rankers' weights (p) by greedy ensemble selection with replacement (Caruana et al., 2004).

        Each round adds the ranker that gains most, and the best round is kept. The first is the best ranker alone.
        """
        alone = torch.eye(self.scores.shape[2], device=self.scores.device)
        rounds = [max(alone, key=self.accuracy)]
        while len(rounds) < _SELECTIONS:
            rounds.append(max(rounds[-1] + alone, key=self.accuracy))
        return max((counts / counts.sum() for counts in rounds), key=self.accuracy)
