"""The second stage of ranking: a shortlist, its features, and a new order for it."""

from collections.abc import Callable, Iterable, Sequence

import torch
from torch import Tensor

from lightrec.data.graph import Graph
from lightrec.errors import LightrecError
from lightrec.ops import SparseMatrix
from lightrec.ranking.ensemble import EnsembleRanker
from lightrec.ranking.query import Query
from lightrec.ranking.rankers import Ranker

_SHORTLIST = 200
_USERS_AT_ONCE = 256

Describe = Callable[[Query, Tensor], Tensor]
Predict = Callable[[Tensor], Tensor]


class RerankedRanker(Ranker):
    """The shortlisted items swap the first stage's scores among themselves, and all other items keep theirs."""

    def __init__(
        self, first_stage: Ranker, signals: Iterable[Describe], folds: Sequence[Predict], skipped: Tensor | None
    ) -> None:
        """Fold i was fitted without the validation users whose key is i, modulo the number of folds."""
        self.first_stage, self.signals, self.folds, self.skipped = first_stage, list(signals), folds, skipped

    def answer(self, query: Query) -> Tensor:
        scores, items, features = shortlist(self.first_stage, self.signals, query, self.skipped)
        if query.is_validation:
            predicted = out_of_fold(self.folds, features, fold_keys(query))
        else:
            predicted = torch.stack([predict(features) for predict in self.folds]).sum(0)
        order = predicted.masked_fill_(items < 0, -torch.inf).argsort(dim=1, descending=True, stable=True)
        rows, places = (items >= 0).nonzero().T
        scores[rows, items.gather(1, order)[rows, places]] = scores[rows, items[rows, places]]
        return scores

    def scores(self, users: Tensor, history: SparseMatrix) -> Tensor:
        return self.first_stage.scores(users, history)

    def for_items(self, graph: Graph) -> Callable[[Tensor], Tensor]:
        return self.first_stage.for_items(graph)


@torch.no_grad()
def shortlist(
    ranker: Ranker, signals: Iterable[Describe], query: Query, skipped: Tensor | None = None
) -> tuple[Tensor, Tensor, Tensor]:
    """Return a ranker's scores (m, items), its best unseen items (m, n) or -1, and their features (m, n, f)."""
    ensemble = ranker if isinstance(ranker, EnsembleRanker) else EnsembleRanker([ranker], [1.0])
    scores, items, of_members = ensemble.shortlist(query, _SHORTLIST, skipped)
    candidates = items.clamp(min=0)
    ranks = -torch.arange(2, items.shape[1] + 2, device=items.device).log().expand_as(items)
    own = torch.stack([ranks, scores.gather(1, candidates).asinh()], dim=2)
    described = [_checked(signal, signal(query, candidates), candidates) for signal in signals]
    return scores, items, torch.cat([own, of_members.asinh(), *described], dim=2)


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
