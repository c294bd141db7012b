"""New items, which only features can rank, on the scale of a ranker of the old ones."""

from collections.abc import Callable

import torch
import torch.nn.functional as F
from torch import Tensor

from lightrec.data.graph import Graph
from lightrec.data.histories import Histories
from lightrec.ops.topk import top_k
from lightrec.ranking.candidates import Candidates
from lightrec.ranking.constraints import Constraints
from lightrec.ranking.query import Query
from lightrec.ranking.rankers import QueryRanker, Ranker
from lightrec.ranking.validation import Validation

_DEPTH = 200
_OLD_PER_NEW = 3  # at least, however many items are new
_LEAST_DEMAND = 2.0  # for a new item over an old one, since all its users are still to come


class NewItemRanker(QueryRanker):
    """Places new items among the old ones by rank.

    A new item that features put behind r others, old or new, goes behind `spacing` times r old items.
    So it needs no common scale of scores, and a new item reaches the lists of those whom it suits.
    """

    def __init__(self, graph: Graph, old: Ranker, by_features: Ranker, is_new: Tensor, spacing: float) -> None:
        """Both `is_new` (items) and the scores of `by_features` cover the graph's items and any further ones."""
        super().__init__(graph, self._scores)
        self.old, self.by_features, self.is_new, self.spacing = old, by_features, is_new, spacing
        self.calibration = old.calibration

    def over(self, old: Ranker) -> "NewItemRanker":
        """Return a ranker that places the same new items among the lists of another ranker of the old ones."""
        return NewItemRanker(self.graph, old, self.by_features, self.is_new, self.spacing)

    def for_items(self, graph: Graph) -> Callable[[Tensor], Tensor]:
        like_old, alike = self.old.for_items(graph), self.by_features.for_items(graph)

        def scores(items: Tensor) -> Tensor:
            result, is_trained = alike(items), F.pad(graph.item_degrees, (0, len(self.is_new)))[items] > 0
            if len(trained := items[is_trained]):
                themselves = Constraints(Histories(torch.arange(len(trained) + 1, device=items.device), trained))
                result[is_trained] = self._merged(like_old(trained), result[is_trained], themselves)
            return result

        return scores

    def _scores(self, query: Query) -> Tensor:
        return self._merged(self.old.answer(query), self.by_features.answer(query), query.constraints)

    def _merged(self, of_old: Tensor, by_features: Tensor, constraints: Constraints) -> Tensor:
        """Merge both rankers' scores (m, items). Only the items that may be listed count towards a rank."""
        scores = F.pad(of_old.float(), (0, len(self.is_new) - of_old.shape[1]))
        old = constraints.mask_(scores.masked_fill(self.is_new, -torch.inf))
        features = constraints.mask_(by_features.float().clone())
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
        gaps = _OLD_PER_NEW * (is_new.cumsum(1) - 1)
        behind = ((self.spacing * (ranks + 0.5)).long() - gaps).clamp(min=1).where(is_new, 0).cummax(1).values + gaps
        rows, places = (is_new & (behind < ladder.shape[1])).nonzero().T
        behind = behind[rows, places]
        scores[rows, items[rows, places]] = (ladder[rows, behind - 1] + ladder[rows, behind]) / 2
        return scores


def best_spacing(accuracy_on_new: Tensor, candidates: Candidates, weights: Tensor, validation: Validation) -> float:
    """Choose the spacing that lets new items in for as long as they gain more than a list's last places do.

    Args:
        accuracy_on_new: The metric on held-out items, of the features' ranking of all items when cut at each depth.
        candidates: The old items' candidates, whose rankers have these `weights` (p).
    """
    k = validation.metric.k
    shorter, longer = max(3 * k // 4, 1), max(5 * k // 4, 2)
    on_old = validation.metric.by_depth(candidates.hits(weights, longer), candidates.held_out_counts).mean(0).cpu()
    of_a_place = float(on_old[-1] - on_old[shorter - 1]) / (longer - shorter) / _demand_for_new_items(validation)
    net_gains = accuracy_on_new.cpu() - of_a_place * torch.arange(1, len(accuracy_on_new) + 1)
    return max(round(k / (int(net_gains.argmax()) + 1), 2), 0.01)


def _demand_for_new_items(validation: Validation) -> float:
    """Estimate how many times as many edges a new item will have as an old one."""
    is_new = validation.graph.new_items
    counts = validation.held_out.columns.bincount(minlength=len(is_new)).float()
    new, old = (float(of.sum()) / max(len(of), 1) for of in (counts[is_new & (counts > 0)], counts[~is_new]))
    return max(new / (old or new or 1), _LEAST_DEMAND)


def _falling(best: Tensor) -> Tensor:
    """Extend sorted scores (m, n) by one, and let any that are missing go on falling by finite steps: (m, n + 1)."""
    best = F.pad(best, (0, 1), value=-torch.inf)
    is_finite = best > -torch.inf
    lowest = best.where(is_finite, torch.inf).amin(1, keepdim=True).nan_to_num_(posinf=0)
    size = torch.maximum(best[:, :1].clamp(min=lowest) - lowest, lowest.abs())
    return best.where(is_finite, lowest - size.where(size > 0, 1) / 100 * (~is_finite).cumsum(1))
