"""The second stage of ranking: a shortlist, its features, and a new order for it."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import torch
from torch import Tensor

from lightrec.data.graph import Graph
from lightrec.data.trends import trend
from lightrec.errors import LightrecError
from lightrec.ops import SparseMatrix
from lightrec.ops.topk import top_k
from lightrec.ranking.calibration import Calibration, Evidence, activity_of
from lightrec.ranking.ensemble import EnsembleRanker, Scale, best_unseen, seen_pairs
from lightrec.ranking.query import Query
from lightrec.ranking.rankers import Ranker, Selective

_SHORTLIST, _OWN = 200, 100
_USERS_AT_ONCE = 256

Describe = Callable[[Query, Tensor], Tensor]
Predict = Callable[[Tensor], Tensor]


class Shortlist(NamedTuple):
    """The first stage's best n items for each of m users.

    Attributes:
        scores: The first stage's scores of all items, (m, items).
        items: Best first, with -1 in the empty slots at the end, (m, n).
        features: Minus the log of the rank, the first stage's score, its models' scores and the signals, (m, n, f).
        is_fresh: True for an item that the user has not had, (m, n).
    """

    scores: Tensor
    items: Tensor
    features: Tensor
    is_fresh: Tensor

    def shortfalls(self, items: Tensor | None = None) -> Tensor:
        """Return how far these items (m, k), or all, are below the shortlist's fresh ones, in units of their spread."""
        scale = Scale.of_best(self.items.where(self.is_fresh, -1), self.scores.gather(1, self.items.clamp(min=0)))
        scores = self.scores if items is None else self.scores.gather(1, items.clamp(min=0))
        return (scores - scale.floor).div_(scale.height).clamp_(max=0).asinh_()


@dataclass(eq=False)
class RerankedRanker(Selective, Ranker):
    """Reorders each shortlist. With a calibration, all items' scores are log-odds.

    Without one, the shortlisted items swap the first stage's scores among themselves, and all others keep theirs.

    Attributes:
        folds: Fold i was fitted without the validation users whose key is i, modulo the number of folds.
        skipped: True for the items that stay off the shortlist, (items).
        for_baskets: What answers a query that has baskets.
    """

    first_stage: Ranker
    signals: Iterable[Describe]
    folds: Sequence[Predict]
    skipped: Tensor | None = None
    calibration: Calibration | None = None
    for_baskets: "RerankedRanker | None" = None

    def stage_for(self, query: Query) -> "RerankedRanker":
        return self if query.basket is None or self.for_baskets is None else self.for_baskets

    def answer(self, query: Query) -> Tensor:
        stage = self.stage_for(query)
        listed, predicted = stage._shortlisted(query)
        return stage._of_all(listed, predicted, query)

    def best(self, query: Query, k: int) -> tuple[Tensor, Tensor]:
        """No item off the shortlist beats a fresh one on it, so those need no odds while enough of these are left."""
        stage, constraints = self.stage_for(query), query.constraints
        if stage.calibration is None:
            return top_k(constraints.mask_(stage.answer(query)), k)
        listed, log_odds = stage._shortlisted(query)
        is_listable = constraints.allows(listed.items)
        if (is_listable & listed.is_fresh).sum(1).min() < k:
            return top_k(constraints.mask_(stage._of_all(listed, log_odds, query).sigmoid_()), k)
        items, order = listed.items.sort()  # since ties go to the lower item
        places, best = top_k(log_odds.sigmoid_().masked_fill_(~is_listable, -torch.inf).gather(1, order), k)
        return items.gather(1, places), best

    def _shortlisted(self, query: Query) -> tuple[Shortlist, Tensor]:
        """Return the shortlist and its new scores (m, n), which are log-odds if there is a calibration."""
        calibration = self.calibration
        listed = shortlist(self.first_stage, self.signals, query, self.skipped, by_shelf=calibration is not None)
        predicted = self.predict(listed.features, query).masked_fill_(listed.items < 0, -torch.inf)
        if calibration is None:
            return listed, predicted
        activity = activity_of(query, calibration.half_lives)
        return listed, calibration.log_odds(Evidence(activity, log_shares(predicted), listed.shortfalls(listed.items)))

    def _of_all(self, listed: Shortlist, predicted: Tensor, query: Query) -> Tensor:
        """Return the scores of all items (m, items), given the shortlist's new ones (m, n)."""
        scores, items, calibration = listed.scores, listed.items, self.calibration
        rows, places = (items >= 0).nonzero().T
        if calibration is None:
            order = predicted.argsort(dim=1, descending=True, stable=True)
            scores[rows, items.gather(1, order)[rows, places]] = scores[rows, items[rows, places]]
            return scores
        log_odds = calibration.off_shortlist(activity_of(query, calibration.half_lives), listed.shortfalls())
        return log_odds.index_put_((rows, items[rows, places]), predicted[rows, places])

    def predict(self, features: Tensor, query: Query) -> Tensor:
        """Score the candidates' features (m, n, f): (m, n). Without folds, the first stage's order stays."""
        if not self.folds:
            return features[:, :, :2].sum(2)
        if query.is_validation:
            return out_of_fold(self.folds, features, fold_keys(query))
        return torch.stack([predict(features) for predict in self.folds]).mean(0)

    def scores(self, users: Tensor, history: SparseMatrix) -> Tensor:
        return self.first_stage.scores(users, history)

    def for_items(self, graph: Graph) -> Callable[[Tensor], Tensor]:
        return self.first_stage.for_items(graph)


@torch.no_grad()
def shortlist(
    ranker: Ranker, signals: Iterable[Describe], query: Query, skipped: Tensor | None = None, by_shelf: bool = True
) -> Shortlist:
    """Return a ranker's best items, without those that `skipped` (items) marks.

    Args:
        by_shelf: Take the best of the user's own items, with repeats, and the best of the others that have events.
    """
    ensemble = ranker if isinstance(ranker, EnsembleRanker) else EnsembleRanker([ranker], [1.0])
    scores, of_members = ensemble.with_members(query)
    of_graph, seen = scores[:, : query.graph.num_items], seen_pairs(query)
    of_graph = of_graph if skipped is None else of_graph.masked_fill(skipped, -torch.inf)
    if by_shelf and (is_unheard := _is_unheard_of(query)).any():
        of_graph = of_graph.masked_fill(is_unheard, -torch.inf)
    if by_shelf and query.graph.repeats:
        items, is_fresh = _best_of_both_shelves(of_graph, query, seen)
    else:
        items, _ = best_unseen(of_graph, seen, _SHORTLIST)
        is_fresh = items >= 0
    candidates = items.clamp(min=0)
    ranks = -torch.arange(2, items.shape[1] + 2, device=items.device).log().expand_as(items)
    own = torch.stack([ranks, scores.gather(1, candidates).asinh()], dim=2)
    described = [_checked(signal, signal(query, candidates), candidates) for signal in signals]
    return Shortlist(scores, items, torch.cat([own, of_members(items).asinh(), *described], dim=2), is_fresh)


def _is_unheard_of(query: Query) -> Tensor:
    """Mark the items that no event has named yet, (m or 1, items). That they are in the log tells of later events."""
    graph, size = query.graph, query.graph.num_items
    is_unheard = (trend(query.known, size, torch.inf) == 0)[None]
    if query.activity is None:
        return is_unheard
    is_unheard = (is_unheard & (trend(graph.activity, size, torch.inf) == 0)).repeat(len(query), 1)
    return is_unheard.index_put_((query.activity.users, query.activity.items), is_unheard.new_zeros(()))


def _best_of_both_shelves(scores: Tensor, query: Query, seen: Tensor) -> tuple[Tensor, Tensor]:
    """Return the best items that each user has had and the best others as one list, and mark the others: (m, n)."""
    had = torch.stack([query.had.users, query.had.items])
    of_had = torch.full_like(scores, -torch.inf).index_put_(tuple(had), scores[tuple(had)])
    fresh, own = best_unseen(scores, torch.cat([had, seen], 1), _SHORTLIST), best_unseen(of_had, seen, _OWN)
    items, best = (torch.cat(pair, dim=1) for pair in zip(fresh, own, strict=True))
    places, _ = top_k(best, best.shape[1])
    is_filled = places >= 0
    return items.gather(1, places.clamp(min=0)).where(is_filled, -1), is_filled & (places < fresh[0].shape[1])


def log_shares(predicted: Tensor) -> Tensor:
    """Return the log-softmax of each shortlist's scores (m, n), even if all are minus infinity."""
    return predicted.clamp(min=-1e30).log_softmax(1)


def fold_keys(query: Query) -> Tensor:
    """Return a number that fixes each user's fold (m): the row, or for one known by a history alone, its first item."""
    return query.users.where(query.users >= 0, query.histories.items[query.histories.offsets[:-1]])


def out_of_fold(folds: Sequence[Predict], features: Tensor, users: Tensor) -> Tensor:
    """Score each user's (m) candidates (m, n, f) with the fold that did not learn from that user: (m, n)."""
    scores = features.new_empty(features.shape[:2])
    for fold, predict in enumerate(folds):
        for rows in filter(len, (users % len(folds) == fold).nonzero()[:, 0].split(_USERS_AT_ONCE)):
            scores[rows] = predict(features[rows]).to(scores)
    return scores


def _checked(signal: Describe, values: Tensor, candidates: Tensor) -> Tensor:
    if values.dim() != 3 or values.shape[:2] != candidates.shape:
        shapes = f"(m, n, s) for candidates (m, n), not {tuple(values.shape)} for {tuple(candidates.shape)}"
        raise LightrecError(f"The signal {type(signal).__name__} must return {shapes}.")
    if not (values := values.float()).sum().isfinite():
        raise LightrecError(f"The signal {type(signal).__name__} gave a value that is not finite.")
    return values
