"""New items, which only features can rank, on the scale of a ranker of the old ones."""

from collections.abc import Callable

import torch
import torch.nn.functional as F
from torch import Tensor

from lightrec.data.graph import Graph
from lightrec.ops import SparseMatrix
from lightrec.ops.topk import top_k
from lightrec.ranking.query import Query
from lightrec.ranking.rankers import QueryRanker, Ranker

_DEPTH = 200
_OLD_PER_NEW = 3  # at least, however many items are new
_LIST_LENGTH = 20
_LEAST_DEMAND = 2.0  # for a new item over an old one, since all its users are still to come


class NewItemRanker(QueryRanker):
    """A new item that features put behind r others, old or new, goes behind `stretch` times r old items.

    So it needs no common scale of scores, and a new item reaches the lists of those whom it suits.
    """

    def __init__(self, graph: Graph, old: Ranker, by_features: Ranker, is_new: Tensor, stretch: float) -> None:
        """`is_new` marks the graph's items and any further ones, all of which `by_features` scores."""
        super().__init__(graph, self._scores)
        self.old, self.by_features, self.is_new, self.stretch = old, by_features, is_new, stretch

    def for_items(self, graph: Graph) -> Callable[[Tensor], Tensor]:
        like_old, alike = self.old.for_items(graph), self.by_features.for_items(graph)

        def scores(items: Tensor) -> Tensor:
            result, is_trained = alike(items), F.pad(graph.item_degrees, (0, len(self.is_new)))[items] > 0
            if len(trained := items[is_trained]):
                themselves = torch.stack([torch.arange(len(trained), device=items.device), trained])
                result[is_trained] = self._merged(like_old(trained), result[is_trained], themselves, None)
            return result

        return scores

    def _scores(self, query: Query) -> Tensor:
        hidden = query.hidden
        seen = query.users.new_empty(2, 0) if hidden is None else torch.stack([hidden.users, hidden.items])
        return self._merged(self.old.answer(query), self.by_features.answer(query), seen, query.allowed)

    def _merged(self, of_old: Tensor, by_features: Tensor, seen: Tensor, allowed: Tensor | None) -> Tensor:
        scores = F.pad(of_old.float(), (0, len(self.is_new) - of_old.shape[1]))
        old, features = scores.masked_fill(self.is_new, -torch.inf), by_features.float().clone()
        for rivals in (old, features):
            rivals[seen[0], seen[1]] = -torch.inf
            if allowed is not None:
                rivals.masked_fill_(~allowed, -torch.inf)
        ladder = _falling(top_k(old, _DEPTH)[1])
        items, best = top_k(features, _DEPTH)
        best = _falling(best)
        # Those that get no place follow below, in their own order.
        slope = (ladder[:, :1] - ladder[:, -1:]) / (best[:, :1] - best[:, -1:])
        scores = torch.where(
            self.is_new, (by_features - by_features.amax(1, keepdim=True)) * slope + ladder[:, -1:], scores
        )
        is_new = self.is_new[items] & (items >= 0)
        ranks = torch.arange(items.shape[1], device=items.device)
        spacing = _OLD_PER_NEW * (is_new.cumsum(1) - 1)
        behind = ((self.stretch * (ranks + 0.5)).long() - spacing).clamp(min=1).where(is_new, 0).cummax(
            1
        ).values + spacing
        rows, places = (is_new & (behind < ladder.shape[1])).nonzero().T
        behind = behind[rows, places]
        scores[rows, items[rows, places]] = (ladder[rows, behind - 1] + ladder[rows, behind]) / 2
        return scores


def without_new_items(held_out: SparseMatrix, is_new: Tensor) -> tuple[SparseMatrix, float]:
    """The held-out edges of old items, and how many times as many edges a new item may be expected to have."""
    rows, items = held_out.entries()
    is_old = ~is_new[items]
    if is_old.all():
        return held_out, _LEAST_DEMAND
    counts = items.bincount(minlength=len(is_new)).float()
    new, old = (float(of.sum()) / max(len(of), 1) for of in (counts[is_new & (counts > 0)], counts[~is_new]))
    return SparseMatrix.from_entries(rows[is_old], items[is_old], held_out.shape), max(
        new / (old or new), _LEAST_DEMAND
    )


def best_stretch(recalls_of_new: Tensor, worth_of_a_place: float) -> float:
    """New items get as deep into the features' ranking as pays more Recall than the list's last places do.

    Args:
        recalls_of_new: Of held-out items among all items, by depth from 1.
        worth_of_a_place: The Recall of old items that one place at the end of a list adds, over the demand for a new
            item as a multiple of that for an old one.
    """
    gains = recalls_of_new.cpu()
    return _LIST_LENGTH / (int((gains - worth_of_a_place * torch.arange(1, len(gains) + 1)).argmax()) + 1)


def _falling(best: Tensor) -> Tensor:
    """Sorted scores (m, n), and one more: (m, n + 1). Those that are missing go on falling, by finite steps."""
    best = F.pad(best, (0, 1), value=-torch.inf)
    is_finite = best > -torch.inf
    lowest = best.where(is_finite, torch.inf).amin(1, keepdim=True).nan_to_num_(posinf=0)
    size = torch.maximum(best[:, :1].clamp(min=lowest) - lowest, lowest.abs())
    return best.where(is_finite, lowest - size.where(size > 0, 1) / 100 * (~is_finite).cumsum(1))
