"""An ensemble of rankers, and the weights that suit held-out edges."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor

from lightrec.data.graph import Graph
from lightrec.ops import SparseMatrix
from lightrec.ops.membership import EntrySet
from lightrec.ops.topk import top_k
from lightrec.ranking.query import Query, in_chunks
from lightrec.ranking.rankers import Ranker

_DEPTH = 100  # how far down a list counts, both for a ranker's scale and for the weights
_SELECTIONS = 10


class EnsembleRanker(Ranker):
    """The weighted sum of the rankers' scores, each first brought to one scale for each user."""

    def __init__(self, rankers: Sequence[Ranker], weights: Sequence[float]) -> None:
        self.rankers, self.weights = rankers, weights

    def answer(self, query: Query) -> Tensor:
        return self._sum([ranker.answer(query) for ranker in self.rankers], _seen(query))

    def shortlist(self, query: Query, length: int) -> tuple[Tensor, Tensor, Tensor]:
        """The answer (m, items), its best unseen items (m, n) or -1, and each ranker's scores for those (m, n, p)."""
        parts, seen = [ranker.answer(query).float() for ranker in self.rankers], _seen(query)
        scales = [_Scale.of(scores, seen) for scores in parts]
        total = self._weighted_sum([parts[0].clone(), *parts[1:]], scales)
        items, _ = _best_unseen(total, seen, length)
        return total, items, _rescaled(parts, scales, items)

    def scores(self, users: Tensor, history: SparseMatrix) -> Tensor:
        return self._sum([ranker.scores(users, history) for ranker in self.rankers], history.entries())

    def for_histories(self, graph: Graph) -> Callable[[SparseMatrix], Tensor]:
        parts = [ranker.for_histories(graph) for ranker in self.rankers]
        return lambda history: self._sum([part(history) for part in parts], history.entries())

    def for_items(self, graph: Graph) -> Callable[[Tensor], Tensor]:
        parts = [ranker.for_items(graph) for ranker in self.rankers]
        return lambda items: self._sum(
            [part(items) for part in parts], SparseMatrix.one_hot(items, graph.num_items).entries()
        )

    def _sum(self, parts: list[Tensor], seen: Tensor) -> Tensor:
        return self._weighted_sum(parts, [_Scale.of(scores, seen) for scores in parts])

    def _weighted_sum(self, parts: list[Tensor], scales: list["_Scale"]) -> Tensor:
        """In place of the first part, with one pass over each."""
        factors = [weight / scale.height for weight, scale in zip(self.weights, scales, strict=True)]
        total = parts[0].mul_(factors[0])
        for scores, factor in zip(parts[1:], factors[1:], strict=True):
            total.addcmul_(scores, factor)
        return total.sub_(sum(factor * scale.floor for factor, scale in zip(factors, scales, strict=True)))


@dataclass(frozen=True)
class Candidates:
    """For each of m users, the n items that any of p rankers puts high. Trying weights on these alone is cheap.

    Attributes:
        scores: (m, n, p).
        is_filler: True for a repeated item, or none at all, (m, n).
        is_hit: True for a held-out item, (m, n).
        held_out_counts: (m).
    """

    scores: Tensor
    is_filler: Tensor
    is_hit: Tensor
    held_out_counts: Tensor

    @classmethod
    @torch.no_grad()
    def of(cls, rankers: Sequence[Ranker], query: Query, held_out: SparseMatrix) -> "Candidates":
        users, pools, scores = query.users, [], []
        for chunk in in_chunks(query):
            parts = [ranker.answer(chunk).float() for ranker in rankers]
            scales = [_Scale.of(part, _seen(chunk)) for part in parts]
            pools.append(torch.cat([scale.items for scale in scales], dim=1).sort().values)
            scores.append(_rescaled(parts, scales, pools[-1]))
        pool = torch.cat(pools)
        is_filler = F.pad(pool.diff() == 0, (1, 0)) | (pool < 0)
        is_hit = EntrySet(held_out.entries()).contains(users[:, None], pool) & ~is_filler
        return cls(torch.cat(scores), is_filler, is_hit, held_out.row_lengths()[users])

    def recall(self, weights: Tensor, k: int) -> float:
        return float((self._hits(weights, k).sum(1) / self.held_out_counts).mean())

    def best_weights(self) -> Tensor:
        """By greedy ensemble selection with replacement (Caruana et al., 2004): (p).

        Each round adds the ranker that gains most, and the best round is kept. The first is the best ranker alone.
        """
        alone = torch.eye(self.scores.shape[2], device=self.scores.device)
        rounds = [max(alone, key=self.ndcg)]
        while len(rounds) < _SELECTIONS:
            rounds.append(max(rounds[-1] + alone, key=self.ndcg))
        return max((counts / counts.sum() for counts in rounds), key=self.ndcg)

    def ndcg(self, weights: Tensor) -> float:
        """Of long lists, whose many hits make it steadier than the Recall of short ones."""
        hits = self._hits(weights, _DEPTH)
        discounts = 1 / torch.arange(2, hits.shape[1] + 2, device=hits.device).log2()
        ideal = discounts.cumsum(0)[self.held_out_counts.clamp(max=len(discounts)) - 1]
        return float((hits @ discounts / ideal).mean())

    def _hits(self, weights: Tensor, k: int) -> Tensor:
        places, _ = top_k((self.scores @ weights).masked_fill_(self.is_filler, -torch.inf), k)
        return (self.is_hit.gather(1, places.clamp(min=0)) & (places >= 0)).float()


class _Scale(NamedTuple):
    """Less `floor` and over `height`, both (m, 1), a row's best unseen `items` fall to 0 from a mean score of 1.

    Only the top of a list matters, and rankers differ most in how the rest is spread.
    """

    items: Tensor
    floor: Tensor
    height: Tensor

    @classmethod
    def of(cls, scores: Tensor, seen: Tensor) -> "_Scale":
        items, best = _best_unseen(scores, seen, _DEPTH)
        is_filled = items >= 0
        floor = best.where(is_filled, torch.inf).amin(1, keepdim=True).nan_to_num_(posinf=0)
        height = (best - floor).where(is_filled, torch.nan).nanmean(1, keepdim=True)
        return cls(items, floor, height.where(height > 0, 1))


def _rescaled(parts: list[Tensor], scales: list[_Scale], items: Tensor) -> Tensor:
    """Each of p parts' scores for these items (m, n): (m, n, p)."""
    items, pairs = items.clamp(min=0), zip(parts, scales, strict=True)
    return torch.stack([(scores.gather(1, items) - scale.floor) / scale.height for scores, scale in pairs], dim=2)


def _seen(query: Query) -> Tensor:
    """Rows and items: (2, n)."""
    histories = query.histories
    return torch.stack([histories.users, histories.items])[:, : 0 if query.graph.repeats else None]


def _best_unseen(scores: Tensor, seen: Tensor, k: int) -> tuple[Tensor, Tensor]:
    rows, items = seen
    scores_of_seen = scores[rows, items]
    scores[rows, items] = -torch.inf
    best = top_k(scores, k)
    scores[rows, items] = scores_of_seen
    return best
