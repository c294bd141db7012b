"""The ensemble."""

import logging
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, nullcontext
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from lightrec.data.graph import Graph
from lightrec.errors import require
from lightrec.models.base import Model
from lightrec.models.closed_form import ClosedForm
from lightrec.models.content import Content
from lightrec.ops import SparseMatrix
from lightrec.plugin import Default
from lightrec.ranking.candidates import Candidates
from lightrec.ranking.ensemble import EnsembleRanker
from lightrec.ranking.new_items import NewItemRanker, best_spacing
from lightrec.ranking.rankers import Ranker
from lightrec.ranking.validation import FitSummary, Validation
from lightrec.rerankers.base import Reranker
from lightrec.signals import Signal, signals_for
from lightrec.support import budget
from lightrec.support.limits import TooLittleMemory
from lightrec.support.progress import stage

log = logging.getLogger(__name__)

_USUAL_SPACING = 2.0
_USERS_AT_FIRST, _FIRST_SHARE = 3000, 0.6  # of a time budget
_LIGHTGCN = Default.named("lightrec.encoders.LightGCN")


class Blend(Model):
    """An ensemble: a weighted sum of several models' scores. After training, validation edges choose the weights."""

    def __init__(
        self,
        main: Model = _LIGHTGCN,
        others: Sequence[Model] = (),
        weights: Sequence[float] | None = None,
        budget: float | None = None,
        reranker: Reranker | None = None,
        signals: Sequence[Signal] | None = None,
    ) -> None:
        """
        Args:
            main: The model that model.loss trains, if any is. It alone ranks until the weights are chosen.
            others: Models without parameters, and a Member for each further one that is trained.
            weights: For the main model and each of the others, or null to have them chosen.
            budget: Leave out a model that would take more arithmetic operations than this to solve and rank with.
            reranker: As model.reranker, for a blend that is inside another.
            signals: As model.signals, for that reranker.
        """
        super().__init__()
        self.main, self.others = Default.build(main), nn.ModuleList(others)
        names = [member.display_name for member in self.members()]
        require(
            weights is None or (len(weights) == len(names) and min(weights) >= 0 < max(weights)),
            f"weights must be {len(names)} numbers, for {', '.join(names)}: none below 0, and not all 0.",
        )
        self.fixed_weights, self.budget = list(map(float, weights or ())), budget
        self.reranker, self.signals = reranker, signals_for(reranker, signals)
        self.register_state_dict_post_hook(_omit_unused)
        self.register_load_state_dict_pre_hook(_restore_dropped)

    @property
    def weights(self) -> list[float]:
        """The weight of the main model and of each of the others."""
        return self.fixed_weights or self.chosen.get("weights") or [1.0, *[0.0] * len(self.others)]

    @property
    def reads_item_features(self) -> bool:  # type: ignore[override]
        return any(member.reads_item_features for member in self.members())

    def setup(self, graph: Graph) -> None:
        super().setup(graph)
        for other in self.members()[1:]:
            require(
                other.trainee() is None,
                f"{(name := type(other.trainee()).__name__)} must be trained, so among a Blend's others it needs a "
                f"loss and a sampler of its own. Give it as {{class_path: Member, init_args: {{encoder: {name}}}}}.",
            )

    def trainee(self) -> Any:
        return None if self.main in self._dropped() else self.main.trainee()

    def drop_unused(self) -> None:
        super().drop_unused()
        self.chosen = self.chosen | {"is_final": True}

    def in_use(self) -> Iterator[Model]:
        yield self
        for member, weight in zip(self.members(), self.weights, strict=True):
            if weight or member.reads_item_features:
                yield from member.in_use()

    def ranker(self) -> Ranker:
        return self.ranker_with()

    def ranker_with(self, extra: SparseMatrix | None = None) -> Ranker:
        used, is_new = self._used(), F.pad(self.graph.new_items, (0, extra.shape[0] if extra else 0), value=True)
        readers = [member for member in self.members() if member.reads_item_features] if is_new.any() else []
        # Until their spacing is chosen, validation spends no time on new items.
        if not readers or (self._content() and "new_item_spacing" not in self.chosen and extra is None):
            ranker = self._sum(used)
        elif readers == list(used) == readers[:1] and not isinstance(readers[0], Blend):
            ranker = readers[0].ranker_with(extra)
        else:
            rankers = [reader.ranker_with(extra) for reader in readers]
            # Weights that were chosen on old items say little about new ones.
            weights = [used.get(reader, 0.0) if self.fixed_weights else 1.0 for reader in readers]
            by_features = EnsembleRanker(rankers, weights) if len(rankers) > 1 and any(weights) else rankers[-1]
            spacing = self.chosen.get("new_item_spacing", _USUAL_SPACING)
            ranker = NewItemRanker(self.graph, self._sum(used), by_features, is_new, spacing)
        return ranker if self.reranker is None else self.reranker.over(ranker, self.signals)

    def calibrate(self, validation: Validation) -> FitSummary:
        """Calibrate the members, then weigh them. What a member itself chose is told in the rows `member/row`."""
        require(not self._dropped(), "A refit lacks the parts without weight, so it cannot weigh again. Use best.ckpt.")
        # New items are placed afterwards. Here they would favour the members that can rank them.
        of_old_items, self.chosen = validation.of_old_items(), {}
        is_weighing = bool(self.others) and not self.fixed_weights
        if is_weighing and not len(of_old_items.users):
            log.info("There are no validation edges to weigh the blend's parts on, so the first ranks alone.")
            is_weighing = False
        spacing, summary = _USUAL_SPACING, dict[str, Mapping[str, float]]()
        if is_weighing:
            summary, candidates, weights = self._weigh(of_old_items)
            if (content := self._content()) and content.accuracy_on_new_items is not None:
                spacing = best_spacing(content.accuracy_on_new_items, candidates, weights, validation)
        for name, member in () if is_weighing else self._members_by_name().items():
            summary |= _rows_of(name, member.calibrated(of_old_items)) if member in set(self.in_use()) else {}
        if self._content():
            self.chosen["new_item_spacing"], summary["new items/placement"] = spacing, {"spacing": spacing}
        if self.reranker is not None:
            self.reranker.chosen = {}
            summary |= self.reranker.learn_to_rerank(self.ranker(), self.signals, validation)
        return summary

    def _weigh(self, validation: Validation) -> tuple[dict[str, Mapping[str, float]], Candidates, Tensor]:
        """Weigh all members in their cheap forms on a sample, and then those that earned any weight in full.

        Returns the summary, and the last round's candidates and weights (p).
        """
        summary: dict[str, Mapping[str, float]] = {}
        members = {name: of for name, of in self._members_by_name().items() if self._is_affordable(name, of)}
        log.info("Weighing %s on the validation edges.", ", ".join(members))
        sample = validation.sample(_USERS_AT_FIRST)
        with ExitStack() as sketches, budget.share(_FIRST_SHARE):
            are_sketched = [sketches.enter_context(member.sketched()) for member in members.values()]
            rankers = self._rankers(members, summary, validation)
            is_final = len(sample.users) == len(validation.users) and not any(are_sketched)
            rows, candidates, weights = _weighed(rankers, sample)
        if not is_final:
            earners = {name: members[name] for name, row in rows.items() if row["weight"]}
            rankers = self._rankers(earners, summary) or self._rankers({next(iter(members)): self.main}, summary)
            last, candidates, weights = _weighed(rankers, sample if budget.is_limited() else validation)
            rows = {name: row | {"weight": 0.0} for name, row in rows.items()} | last
        self.chosen["weights"] = [rows[name]["weight"] if name in rows else 0.0 for name in self._members_by_name()]
        for member, weight in zip(self.members(), self.weights, strict=True):
            if not weight and isinstance(member, ClosedForm) and not member.reads_item_features:
                member.set_extra_state(None)
        return summary | rows, candidates, weights

    def _rankers(
        self, members: dict[str, Model], summary: dict[str, Mapping[str, float]], validation: Validation | None = None
    ) -> dict[str, Ranker]:
        """Return the rankers of the members that time and memory allow, each first calibrated on any `validation`."""
        rankers = {}
        for name, member in sorted(members.items(), key=lambda of: (of[1] is not self.main, of[1].operations())):
            try:
                with nullcontext() if member is self.main else budget.optional(name), stage(f"Trying {name}"):
                    summary |= {} if validation is None else _rows_of(name, member.calibrated(validation))
                    rankers[name] = member.ranker_with()
            except TooLittleMemory as refusal:
                if member is self.main:
                    raise
                log.info("%s is left out: %s", name, refusal)
        return {name: rankers[name] for name in members if name in rankers}

    def _is_affordable(self, name: str, member: Model) -> bool:
        if member is self.main or self.budget is None or member.operations() <= self.budget:
            return True
        log.info("%s is left out: on a log of this size it would exceed model.encoder.budget.", name)
        return False

    def _dropped(self) -> set[Model]:
        """Return the members with weights to learn that a refit has left untrained."""
        unused = set(self.members()) - set(self.in_use()) if self.chosen.get("is_final") else set()
        return {member for member in unused if list(member.parameters())}

    def _dropped_weights(self, prefix: str) -> dict[str, Tensor]:
        dropped = {weight for member in self._dropped() for weight in member.parameters()}
        return {prefix + name: weight for name, weight in self.named_parameters() if weight in dropped}

    def _used(self) -> dict[Model, float]:
        return {member: weight for member, weight in zip(self.members(), self.weights, strict=True) if weight}

    def _sum(self, used: dict[Model, float]) -> Ranker:
        rankers = [member.ranker_with() for member in used]
        # A lone ranker serves as it is, unless it is an ensemble, whose members a reranker would take for ours.
        is_alone = len(rankers) == 1 and not isinstance(rankers[0], EnsembleRanker)
        return rankers[0] if is_alone else EnsembleRanker(rankers, list(used.values()))

    def _content(self) -> Content | None:
        return next((member for member in self.members() if isinstance(member, Content)), None)

    def _members_by_name(self) -> dict[str, Model]:
        """Name each member after its class, with a number from the second of a class on."""
        named, counts = {}, Counter[str]()
        for member in self.members():
            counts[name := member.display_name] += 1
            named[name if counts[name] == 1 else f"{name} {counts[name]}"] = member
        return named


def _weighed(
    rankers: dict[str, Ranker], validation: Validation
) -> tuple[dict[str, dict[str, float]], Candidates, Tensor]:
    """Return each ranker's weight beside its own accuracy, their candidates, and the weights again (p)."""
    with stage("Weighing the blend's parts"):
        candidates = Candidates.of(list(rankers.values()), validation)
        weights, metric = candidates.without_idle(candidates.best_weights()), validation.metric
    rows = {
        name: {"weight": round(weight, 4), str(metric): validation.with_cold_users(candidates.accuracy(alone, metric))}
        for name, weight, alone in zip(rankers, weights.tolist(), torch.eye(len(rankers)).to(weights), strict=True)
    }
    return rows, candidates, weights


def _rows_of(name: str, summary: FitSummary) -> FitSummary:
    return {f"{name}/{row}": values for row, values in summary.items()}


def _omit_unused(blend: Blend, state: dict[str, Any], prefix: str, metadata: Any) -> None:
    """Leave out what a member without weight has solved. What it has learnt stays while training may yet resume."""
    for name in blend._dropped_weights(prefix):
        state.pop(name, None)
    in_use = set(blend.in_use())
    for name, model in blend.named_modules(prefix=prefix.removesuffix(".")):
        if isinstance(model, ClosedForm) and model not in in_use:
            state[f"{name}._extra_state"] = None


def _restore_dropped(blend: Blend, state: dict[str, Any], prefix: str, *_: Any) -> None:
    state.update(blend._dropped_weights(prefix))
