"""An ensemble of rankers, and the weights that suit held-out edges."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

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
        for scores in parts:
            _rescale(scores, seen)
        total = parts[0] * self.weights[0]
        for scores, weight in zip(parts[1:], self.weights[1:], strict=True):
            total.add_(scores, alpha=weight)
        items, _ = _best_unseen(total, seen, length)
        return total, items, torch.stack([scores.gather(1, items.clamp(min=0)) for scores in parts], dim=2)

    def scores(self, users: Tensor, history: SparseMatrix) -> Tensor:
        return self._sum([ranker.scores(users, history) for ranker in self.rankers], history)

    def for_histories(self, graph: Graph) -> Callable[[SparseMatrix], Tensor]:
        parts = [ranker.for_histories(graph) for ranker in self.rankers]
        return lambda history: self._sum([part(history) for part in parts], history)

    def for_items(self, graph: Graph) -> Callable[[Tensor], Tensor]:
        parts = [ranker.for_items(graph) for ranker in self.rankers]
        return lambda items: self._sum([part(items) for part in parts], SparseMatrix.one_hot(items, graph.num_items))

    def _sum(self, parts: list[Tensor], history: SparseMatrix | None) -> Tensor:
        for scores in parts:
            _rescale(scores, history)
        total = parts[0].mul_(self.weights[0])
        for scores, weight in zip(parts[1:], self.weights[1:], strict=True):
            total.add_(scores, alpha=weight)
        return total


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
            pools.append(torch.cat([_rescale(part, _seen(chunk)) for part in parts], dim=1).sort().values)
            scores.append(torch.stack([part.gather(1, pools[-1].clamp(min=0)) for part in parts], dim=2))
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


def _seen(query: Query) -> SparseMatrix | None:
    return None if query.graph.repeats else query.matrix


def _best_unseen(scores: Tensor, history: SparseMatrix | None, k: int) -> tuple[Tensor, Tensor]:
    rows, seen = scores.new_empty(2, 0).long() if history is None else history.entries()
    scores_of_seen = scores[rows, seen]
    scores[rows, seen] = -torch.inf
    best = top_k(scores, k)
    scores[rows, seen] = scores_of_seen
    return best


def _rescale(scores: Tensor, history: SparseMatrix | None) -> Tensor:
    """In place, so that each row's best unseen items fall to 0 from a mean of 1. Returns those items.

    Only the top of a list matters, and rankers differ most in how the rest is spread.
    """
    items, best = _best_unseen(scores, history, _DEPTH)
    floor = best.where(items >= 0, torch.inf).amin(1, keepdim=True).nan_to_num_(posinf=0)
    height = (best - floor).where(items >= 0, torch.nan).nanmean(1, keepdim=True)
    scores.sub_(floor).div_(height.where(height > 0, 1))
    return items
