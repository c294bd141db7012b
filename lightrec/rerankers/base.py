"""The reranker interface, and the cross-fitting that every reranker inherits."""

from abc import abstractmethod
from collections.abc import Callable
from typing import Any, NamedTuple, cast

from torch import Tensor, nn

from lightrec.data.trends import half_lives
from lightrec.ops.membership import EntrySet
from lightrec.plugin.calibrated import Calibrated, Chosen
from lightrec.ranking.baskets import BasketValidation, BoughtTogether
from lightrec.ranking.calibration import Calibration
from lightrec.ranking.candidates import Candidates
from lightrec.ranking.ensemble import EnsembleRanker
from lightrec.ranking.new_items import NewItemRanker
from lightrec.ranking.query import by_chunks
from lightrec.ranking.rankers import Ranker
from lightrec.ranking.reranked import RerankedRanker, fold_keys, out_of_fold, shortlist
from lightrec.ranking.validation import FitSummary, Validation
from lightrec.rerankers.probabilities import calibration_of
from lightrec.support import budget
from lightrec.support.progress import stage, tracked

_FOLDS = 4
_BASKETS_TO_WEIGH = 1000
_LEAST_USERS = 100  # in a fold, with a hit on their shortlist


class Shortlists(NamedTuple):
    """The n best candidates of each of m validation users, all of whom have a hit among them.

    Attributes:
        features: For each candidate, minus the log of its rank, the models' scores and the signals, (m, n, f).
        gains: At a held-out item, 1 over the user's number of them, and elsewhere 0, (m, n).
        is_filler: True for the empty slots at the end of a short list, (m, n).
    """

    features: Tensor
    gains: Tensor
    is_filler: Tensor


class Reranker(Calibrated):
    """Learns from validation edges to reorder the top of each list. Write `fit` and `predictor`.

    It is fitted four times, each without a quarter of the users, and is kept only if it helps on the users left out.
    """

    kind = "reranker"

    @abstractmethod
    def fit(self, shortlists: Shortlists) -> dict[str, Any]:
        """Learn to put the gains first, and return what was learnt as tensors, numbers or text by name."""

    @abstractmethod
    def predictor(self, state: dict[str, Any]) -> Callable[[Tensor], Tensor]:
        """Turn what `fit` returned into a function from candidates' features (m, n, f) to their scores (m, n)."""

    @property
    def reorders(self) -> bool:
        """Whether its folds were kept. Without them it gives probabilities at most."""
        return bool(self.chosen.get("folds"))

    def over(self, ranker: Ranker, signals: nn.ModuleList) -> Ranker:
        """Return `ranker` with this second stage, or as it is if there was too little to learn from."""
        if not self.chosen:
            return ranker
        first_stage, skipped = self._of_old_items(ranker)
        reranked = self._stage(first_stage, signals, skipped, self.chosen)
        if basket := self.chosen.get("basket"):
            together = EnsembleRanker(_for_baskets(first_stage, basket["half_lives"]), basket["weights"])
            reranked.for_baskets = self._stage(together, signals, skipped, basket)
        return ranker.over(reranked) if isinstance(ranker, NewItemRanker) else reranked

    def learn_to_rerank(self, ranker: Ranker, signals: nn.ModuleList, validation: Validation) -> FitSummary:
        """Calibrate the signals, and learn to improve the lists of `ranker`, for the next period and for a basket."""
        self.chosen, validation = {}, validation.of_old_items()
        if not len(validation.users):
            return {}
        summary = {
            f"{type(signal).__name__}/{row}": values
            for signal in cast(list[Calibrated], signals)
            for row, values in (signal.calibrate(validation) or {}).items()
        }
        first_stage, skipped = self._of_old_items(ranker)
        with stage("Fitting the reranker"), budget.optional("The reranker"):
            self.chosen, gains = self._learn(first_stage, signals, skipped, validation, weighs_signals=True)
            summary |= gains
        if self.chosen and (baskets := BasketValidation.of_orders(validation)) is not None:
            with stage("Fitting the reranker of baskets"), budget.optional("The reranker of baskets"):
                spans = half_lives(self.graph.histories)[2:6:2]
                rankers = _for_baskets(first_stage, spans)
                weights = Candidates.of(rankers, baskets.sample(_BASKETS_TO_WEIGH)).best_weights().tolist()
                if chosen := self._learn(EnsembleRanker(rankers, weights), signals, skipped, baskets)[0]:
                    self.chosen["basket"] = chosen | {"half_lives": spans, "weights": weights}
        return summary

    def _learn(
        self,
        first_stage: Ranker,
        signals: nn.ModuleList,
        skipped: Tensor | None,
        validation: Validation,
        weighs_signals: bool = False,
    ) -> tuple[Chosen, FitSummary]:
        """Return any folds with the calibration, and what the folds gain. Too few hits give neither."""
        folds, gains = self._cross_fit(first_stage, signals, skipped, validation, weighs_signals)
        chosen: Chosen = {"folds": folds}
        calibration = calibration_of(self._stage(first_stage, signals, skipped, chosen), validation)
        return ({}, {}) if calibration is None else (chosen | {"calibration": vars(calibration)}, gains)

    def _cross_fit(
        self,
        first_stage: Ranker,
        signals: nn.ModuleList,
        skipped: Tensor | None,
        validation: Validation,
        weighs_signals: bool,
    ) -> tuple[list[dict[str, Any]], FitSummary]:
        """Fit the folds, and return them if they gain nDCG@100 on the users left out. Tell what they gain."""
        if len(users := validation.users) < _LEAST_USERS:
            return [], {}
        items, features = by_chunks(lambda of: shortlist(first_stage, signals, of, skipped)[1:3], validation.query)
        is_hit = EntrySet(validation.held_out.entries()).contains(users[:, None], items.clamp(min=0)) & (items >= 0)
        keys = fold_keys(validation.query)
        folds = [(is_hit.any(1) & (keys % _FOLDS != fold)).nonzero()[:, 0] for fold in range(_FOLDS)]
        if min(map(len, folds)) < _LEAST_USERS:
            return [], {}
        gains = is_hit / validation.held_out_counts[:, None]
        states = [self.fit(Shortlists(features[rows], gains[rows], items[rows] < 0)) for rows in tracked(folds)]
        predictors = list(map(self.predictor, states))

        def accuracy(scores: Tensor) -> float:
            return Candidates(scores[:, :, None], items < 0, is_hit, validation.held_out_counts).accuracy()

        before, after = accuracy(features[:, :, 0]), accuracy(out_of_fold(predictors, features, keys))
        if after <= before:
            return [], {}
        summary = {"reranker/gain": {"ndcg@100": round(after - before, 4)}}
        if not weighs_signals:
            return states, summary
        losses, end, one = {}, features.shape[2], validation.query[users.new_zeros(1)]
        for signal in reversed(signals):  # each in turn gives its mean in place of its values
            if width := signal(one, items[:1].clamp(min=0)).shape[2]:
                columns = features[:, :, (end := end - width) : end + width]
                values = columns.clone()
                columns[:] = values[items >= 0].mean(0)
                losses[type(signal).__name__] = round(after - accuracy(out_of_fold(predictors, features, keys)), 4)
                columns[:] = values
        return states, summary | ({"reranker/signals": losses} if losses else {})

    def _stage(
        self, first_stage: Ranker, signals: nn.ModuleList, skipped: Tensor | None, chosen: Chosen
    ) -> RerankedRanker:
        folds, calibration = list(map(self.predictor, chosen["folds"])), chosen.get("calibration")
        return RerankedRanker(first_stage, list(signals), folds, skipped, calibration and Calibration(**calibration))

    def _of_old_items(self, ranker: Ranker) -> tuple[Ranker, Tensor | None]:
        """Return what to rerank, and the items to leave in place. Reranking would only learn to bury new ones."""
        if isinstance(ranker, NewItemRanker):
            return ranker.old, None
        return ranker, self.graph.new_items if self.graph.new_items.any() else None


def _for_baskets(personal: Ranker, spans: list[float]) -> list[Ranker]:
    """Return what proposes items for a basket: the model itself, and the orders of each half-life in days."""
    return [personal, *(BoughtTogether(days, power) for days in spans for power in (1, 2))]
