import logging
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace

import torch
from torch import Tensor, nn

from lightrec.data.graph import Graph
from lightrec.embeddings import Embeddings
from lightrec.encoders.base import Choice, Encoder
from lightrec.encoders.closed_form.base import ClosedForm
from lightrec.encoders.lightgcn import LightGCN
from lightrec.errors import require
from lightrec.ops import SparseMatrix
from lightrec.parts import Parts
from lightrec.plugin import Default
from lightrec.ranking.ensemble import BlendRanker, Candidates
from lightrec.ranking.rankers import Ranker
from lightrec.step import Step
from lightrec.support.limits import TooLittleMemory

log = logging.getLogger(__name__)

_K = 20


class Blend(Encoder):
    """A weighted sum of several encoders' scores. After training, validation edges choose the weights."""

    def __init__(
        self,
        main: Encoder = Default.of(LightGCN),
        others: Sequence[Encoder] = (),
        weights: Sequence[float] | None = None,
        budget: float | None = None,
    ) -> None:
        """
        Args:
            main: The encoder that is trained, if any is. It alone ranks until the weights are chosen.
            others: Encoders without parameters.
            weights: For the main encoder and each of the others, or null to have them chosen.
            budget: Leave out a model that would take more arithmetic operations than this to solve and rank with.
        """
        super().__init__()
        self.main, self.others = Default.build(main), nn.ModuleList(others)
        self.encoders = [self.main, *others]
        require(
            weights is None or (len(weights) == len(self.encoders) and min(weights) >= 0 < max(weights)),
            f"weights must be {len(self.encoders)} numbers, one for each encoder: none below 0, and not all 0.",
        )
        self.is_fixed, self.budget = weights is not None, budget
        self.set_extra_state(weights or [1.0, *[0.0] * len(others)])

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

    def penalties(self, step: Step) -> dict[str, Tensor]:
        return self.main.penalties(step)

    def ranker(self) -> Ranker | None:
        used = {encoder: weight for encoder, weight in zip(self.encoders, self.weights, strict=True) if weight}
        if len(used) == 1:
            return self.main.ranker() if self.main in used else self._ranker_of(*used)
        return BlendRanker([self._ranker_of(encoder) for encoder in used], list(used.values()))

    def calibrate(self, users: Tensor, held_out: SparseMatrix) -> Choice:
        if self.is_fixed or not self.others:
            return {}
        if not len(users):
            log.info("There are no validation edges to weigh the blend's parts on, so the first ranks alone.")
            return {}
        rankers = dict(self._affordable_rankers())
        log.info("Weighing %s on the validation edges.", ", ".join(rankers))
        candidates = Candidates.of(list(rankers.values()), self.graph, users, held_out)
        alone = torch.eye(len(rankers), device=users.device)
        return {
            name: {"weight": round(float(weight), 4), f"recall@{_K}": candidates.recall(only_it, _K)}
            for name, weight, only_it in zip(rankers, candidates.best_weights(), alone, strict=True)
        }

    def adopt(self, choice: Choice) -> None:
        self.set_extra_state([choice[name]["weight"] if name in choice else 0.0 for name in self._named()])

    def get_extra_state(self) -> list[float]:
        return self.weights

    def set_extra_state(self, state: Sequence[float]) -> None:
        self.weights = list(map(float, state))
        for encoder, weight in zip(self.encoders, self.weights, strict=True):
            if isinstance(encoder, ClosedForm):
                encoder.is_used = weight > 0

    def _ranker_of(self, encoder: Encoder) -> Ranker:
        return replace(self._parts, encoder=encoder).ranker()

    def _named(self) -> dict[str, Encoder]:
        """By class, with a number from the second of a class on."""
        named, counts = {}, Counter[str]()
        for encoder in self.encoders:
            counts[name := type(encoder).__name__] += 1
            named[name if counts[name] == 1 else f"{name} {counts[name]}"] = encoder
        return named

    def _affordable_rankers(self) -> Iterator[tuple[str, Ranker]]:
        (name, main), *others = self._named().items()
        yield name, self._ranker_of(main)
        for name, other in others:
            if self.budget is not None and isinstance(other, ClosedForm) and other.operations() > self.budget:
                log.info("%s is left out: on a log of this size it would exceed model.encoder.budget.", name)
                continue
            try:
                yield name, self._ranker_of(other)
            except TooLittleMemory as refusal:
                log.info("%s is left out: %s", name, refusal)
