import logging
from collections import Counter
from collections.abc import Sequence
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from lightrec.data.batches import Batch, SequenceBatch
from lightrec.data.graph import Graph
from lightrec.embeddings import Embeddings
from lightrec.encoders.base import Choice, Encoder
from lightrec.encoders.closed_form.base import ClosedForm
from lightrec.encoders.closed_form.content import Content
from lightrec.encoders.lightgcn import LightGCN
from lightrec.errors import require
from lightrec.ops import SparseMatrix
from lightrec.parts import Parts
from lightrec.plugin import Default
from lightrec.ranking.combiner import CombinedRanker, Combiner, fit_combiner
from lightrec.ranking.ensemble import Candidates, EnsembleRanker
from lightrec.ranking.lists import top_items
from lightrec.ranking.new_items import NewItemRanker, best_stretch, without_new_items
from lightrec.ranking.query import Query
from lightrec.ranking.rankers import Ranker
from lightrec.step import Step
from lightrec.support.limits import TooLittleMemory

log = logging.getLogger(__name__)

_K = 20
_NEW_ITEMS, _USUAL_STRETCH = "new items/placement", 2.0


class _CombinedChoice(Choice):
    """Carries a combiner's weights to a refit, though they are no row for people to read."""

    combiner_state: dict[str, Tensor]


class _Placement(nn.Module):
    """Puts in checkpoints how far down new items go. Until that is chosen, validation spends no time on them."""

    stretch: float | None = None

    def get_extra_state(self) -> float | None:
        return self.stretch

    def set_extra_state(self, state: float | None) -> None:
        self.stretch = state


class Blend(Encoder):
    """An ensemble: a weighted sum of several encoders' scores. After training, validation edges choose the weights."""

    def __init__(
        self,
        main: Encoder = Default.of(LightGCN),
        others: Sequence[Encoder] = (),
        weights: Sequence[float] | None = None,
        budget: float | None = None,
        combiner: bool = False,
    ) -> None:
        """
        Args:
            main: The encoder that is trained, if any is. It alone ranks until the weights are chosen.
            others: Encoders without parameters.
            weights: For the main encoder and each of the others, or null to have them chosen.
            budget: Leave out a model that would take more arithmetic operations than this to solve and rank with.
            combiner: Whether a small network may reorder the top of each list, if that beats the weights alone.
        """
        super().__init__()
        self.main, self.others = Default.build(main), nn.ModuleList(others)
        self.encoders, self._sequence_length = [self.main, *others], self.main._sequence_length
        require(
            weights is None or (len(weights) == len(self.encoders) and min(weights) >= 0 < max(weights)),
            f"weights must be {len(self.encoders)} numbers, one for each encoder: none below 0, and not all 0.",
        )
        self.is_fixed, self.budget = weights is not None, budget
        self.combiner = Combiner() if combiner else None
        self.content = [member for member in self.encoders if isinstance(member, Content)][:1]
        self.placement = _Placement() if self.content else None
        self.set_extra_state(weights or [1.0, *[0.0] * len(others)])
        self.register_state_dict_post_hook(_omit_unused_solutions)

    def setup(self, graph: Graph) -> None:
        super().setup(graph)
        for other in self.others:
            require(
                not list(other.parameters()),
                f"A Blend trains only its main encoder, so {type(other).__name__} cannot be one of the others.",
            )

    def connect(self, parts: Parts) -> None:
        self._parts = parts

    def forward(self) -> Embeddings:
        return self.main()

    def for_batch(self, batch: Batch | SequenceBatch) -> Embeddings:
        return self.main.for_batch(batch)

    def penalties(self, step: Step) -> dict[str, Tensor]:
        return self.main.penalties(step)

    def ranker(self) -> Ranker | None:
        return self._ranker_with(None)

    def _ranker_with(self, extra: SparseMatrix | None) -> Ranker | None:
        parts, is_new = self._parts, F.pad(self.graph.new_items, (0, extra.shape[0] if extra else 0), value=True)
        readers = list(filter(parts.reads_item_features, self.encoders)) if is_new.any() else []
        stretch = self.placement.stretch if self.placement else _USUAL_STRETCH
        if stretch is None and extra is None:
            return self._ranker_of_old_items()
        if not readers or readers == list(self._used()) == readers[:1]:
            return parts.ranker_of(readers[0], extra) if readers else self._ranker_of_old_items()
        rankers = [parts.ranker_of(reader, extra) for reader in readers]
        # Weights that were chosen on old items say little about new ones.
        weights = [self._used().get(reader, 0.0) if self.is_fixed else 1.0 for reader in readers]
        by_features = EnsembleRanker(rankers, weights) if len(rankers) > 1 and any(weights) else rankers[-1]
        return NewItemRanker(self.graph, self._ranker_of_old_items(), by_features, is_new, stretch or _USUAL_STRETCH)

    def _ranker_of_old_items(self) -> Ranker:
        used, state = self._used(), self.combiner and self.combiner.state
        if len(used) == 1 and not state:
            return self._parts.ranker_of(next(iter(used)))
        rankers, weights = list(map(self._parts.ranker_of, used)), list(used.values())
        return CombinedRanker(rankers, weights, state) if state else EnsembleRanker(rankers, weights)

    def ensure_solved(self) -> None:
        for encoder in (*self._used(), *self.content):
            encoder.ensure_solved()

    def calibrate(self, users: Tensor, held_out: SparseMatrix) -> Choice:
        """A row for each member that was weighed. What a member itself chose is under `member/row`."""
        # New items are placed afterwards. Here they would favour the parts that can rank them.
        held_out, demand = without_new_items(held_out, self.graph.new_items)
        users = users[held_out.row_lengths()[users] > 0]
        is_weighing = bool(self.others) and not self.is_fixed
        if is_weighing and not len(users):
            log.info("There are no validation edges to weigh the blend's parts on, so the first ranks alone.")
            is_weighing = False
        own_choices: Choice = {_NEW_ITEMS: {"stretch": _USUAL_STRETCH}} if self.content else {}
        rankers = {}
        for name, member in self._members().items():
            if not (self._is_affordable(name, member) if is_weighing else member in (*self._used(), *self.content)):
                continue
            try:
                if chosen := member.calibrate(users, held_out):
                    member.adopt(chosen)
                    own_choices |= {f"{name}/{row}": values for row, values in chosen.items()}
                if is_weighing:
                    rankers[name] = self._parts.ranker_of(member)
            except TooLittleMemory as refusal:
                if member is self.main or not is_weighing:
                    raise
                log.info("%s is left out: %s", name, refusal)
        if not is_weighing:
            return own_choices
        choice = own_choices | self._weighed(rankers, users, held_out, demand)
        return self._with_combiner(choice, rankers, users, held_out) if self.combiner else choice

    def adopt(self, choice: Choice) -> None:
        members = self._members()
        if self.placement and _NEW_ITEMS in choice:
            self.placement.stretch = choice[_NEW_ITEMS]["stretch"]
        for name, member in members.items():
            prefix = f"{name}/"
            if own := {row.removeprefix(prefix): values for row, values in choice.items() if row.startswith(prefix)}:
                member.adopt(own)
        if choice.keys() & members.keys():
            self.set_extra_state([choice[name]["weight"] if name in choice else 0.0 for name in members])
            if self.combiner:
                self.combiner.state = getattr(choice, "combiner_state", None)

    def get_extra_state(self) -> list[float]:
        return self.weights

    def set_extra_state(self, state: Sequence[float]) -> None:
        self.weights = list(map(float, state))

    @property
    def _ranks_by_its_weights(self) -> bool:
        return self.main in self._used() or self._parts.feature_encoder is not None

    def _used(self) -> dict[Encoder, float]:
        return {encoder: weight for encoder, weight in zip(self.encoders, self.weights, strict=True) if weight}

    def _members(self) -> dict[str, Encoder]:
        """By class, with a number from the second of a class on."""
        named, counts = {}, Counter[str]()
        for encoder in self.encoders:
            counts[name := type(encoder).__name__] += 1
            named[name if counts[name] == 1 else f"{name} {counts[name]}"] = encoder
        return named

    def _is_affordable(self, name: str, member: Encoder) -> bool:
        if member is self.main or self.budget is None or not isinstance(member, ClosedForm):
            return True
        if member.operations() > self.budget:
            log.info("%s is left out: on a log of this size it would exceed model.encoder.budget.", name)
            return False
        return True

    def _weighed(
        self, rankers: dict[str, Ranker], users: Tensor, held_out: SparseMatrix, demand_for_new: float
    ) -> Choice:
        log.info("Weighing %s on the validation edges.", ", ".join(rankers))
        candidates = Candidates.of(list(rankers.values()), Query.of_graph(self.graph)[users], held_out)
        cold_share, of_cold = self._cold_users(next(iter(rankers.values())), held_out)
        alone = torch.eye(len(rankers), device=users.device)
        weights = candidates.best_weights()
        choice = {
            name: {
                "weight": round(float(weight), 4),
                f"recall@{_K}": (1 - cold_share) * candidates.recall(only_it, _K) + of_cold,
            }
            for name, weight, only_it in zip(rankers, weights, alone, strict=True)
        }
        if self.content and (recalls := self.content[0].recalls_of_new) is not None:
            worth = (candidates.recall(weights, _K + 5) - candidates.recall(weights, _K - 5)) / 10
            choice[_NEW_ITEMS] = {"stretch": round(best_stretch(recalls, worth / demand_for_new), 2)}
        return choice

    def _with_combiner(
        self, choice: Choice, rankers: dict[str, Ranker], users: Tensor, held_out: SparseMatrix
    ) -> Choice:
        used = [name for name in rankers if choice[name]["weight"]]
        ensemble = EnsembleRanker([rankers[name] for name in used], [choice[name]["weight"] for name in used])
        state, gain = fit_combiner(ensemble, Query.of_graph(self.graph)[users], held_out)
        if state is None:
            return choice
        combined = _CombinedChoice(choice | {"combiner/gain": {"ndcg@100": round(gain, 4)}})
        combined.combiner_state = state
        return combined

    def _cold_users(self, ranker: Ranker, held_out: SparseMatrix) -> tuple[float, float]:
        """The share of validation users who have no training edges, and what they add to any member's Recall."""
        counts = held_out.row_lengths()
        cold = ((counts > 0) & (self.graph.user_degrees == 0)).nonzero()[:, 0]
        one_list = top_items(ranker, Query.of_graph(self.graph)[cold[:1]], _K).items
        rows, items = held_out.take_rows(cold).entries()
        total = int((counts > 0).sum())
        return len(cold) / total, float((torch.isin(items, one_list) / counts[cold][rows]).sum()) / total


def _omit_unused_solutions(blend: Blend, state: dict[str, Any], prefix: str, metadata: Any) -> None:
    """A member that was solved, weighed and given no weight would only make the checkpoint large."""
    unused = (member for member in blend.encoders if member not in (*blend._used(), *blend.content))
    solutions = [member.get_extra_state() for member in unused if isinstance(member, ClosedForm)]
    state.update({key: None for key, value in state.items() if any(value is solution for solution in solutions)})
