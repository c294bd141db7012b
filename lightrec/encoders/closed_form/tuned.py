"""Closed-form models that choose their own settings on validation edges."""

import math
from abc import abstractmethod
from collections.abc import Callable, Sequence
from typing import Any, ClassVar

import torch
from torch import Tensor

from lightrec.encoders.base import Choice
from lightrec.encoders.closed_form.base import ClosedForm
from lightrec.errors import require
from lightrec.ops import SparseMatrix
from lightrec.ranking import Query, Ranker
from lightrec.ranking.ensemble import Candidates
from lightrec.ranking.rankers import QueryRanker

_MOST_USERS = 4000


class Tuned(ClosedForm):
    """A setting that is left null starts from its first candidate. Validation edges then choose each in turn."""

    unsolved: ClassVar[tuple[str, ...]] = ()  # the settings that only scoring reads

    def __init__(self, **settings: float | None) -> None:
        super().__init__()
        for name, value in settings.items():
            require(value is None or value > 0, f"{name} must be above 0, not {value}.")
        self.chosen = dict(settings)
        self.register_state_dict_post_hook(_save_settings)
        self.register_load_state_dict_pre_hook(_load_settings)
        self.open_settings = [name for name, value in settings.items() if value is None]

    @abstractmethod
    def candidates(self) -> dict[str, Sequence[float]]:
        """For each setting, the values to try."""

    @abstractmethod
    def scorer(self) -> Callable[[Query], Tensor]:
        """What answers a query, with the present settings."""

    def setting(self, name: str) -> float:
        return self.chosen[name] or self.candidates()[name][0]

    def ranker(self) -> Ranker:
        return QueryRanker(self.graph, self.scorer())

    def merit(self, candidates: Candidates) -> float:
        return candidates.ndcg(candidates.scores.new_ones(1))

    def calibrate(self, users: Tensor, held_out: SparseMatrix) -> Choice:
        if not len(users) or not self.open_settings:
            return {}
        query = Query.of_graph(self.graph)[users[:: -(-len(users) // _MOST_USERS)]]
        # Never from an earlier choice, or a resumed fit could end elsewhere than an unbroken one.
        best, merits = {name: self.candidates()[name][0] for name in self.open_settings}, {}
        best_solution = None
        for name in self.open_settings:
            for value in self.candidates()[name]:
                if (trial := tuple({**best, name: value}.values())) not in merits:
                    self._set({**best, name: value})
                    merits[trial] = self.merit(Candidates.of([self.ranker()], query, held_out))
                    if trial == max(merits, key=merits.__getitem__):
                        best_solution = self._solution
            best = dict(zip(best, max(merits, key=merits.__getitem__), strict=True))
            self._set(best)
            self._solution = best_solution
        # JSON has no infinity, so 0 stands for it.
        return {"settings": {name: 0.0 if value == torch.inf else value for name, value in best.items()}}

    def adopt(self, choice: Choice) -> None:
        self._set({name: value or torch.inf for name, value in choice["settings"].items()})

    def _set(self, settings: dict[str, float]) -> None:
        for name, value in settings.items():
            if value != self.setting(name) and name not in self.unsolved:
                self._solution = None
            self.chosen[name] = value


def _save_settings(tuned: Tuned, state: dict[str, Any], prefix: str, metadata: Any) -> None:
    """As plain numbers, since a buffer would be rounded to the model's precision."""
    state.update({prefix + name: value for name, value in tuned.chosen.items()})


def _load_settings(tuned: Tuned, state: dict[str, Any], prefix: str, *_: Any) -> None:
    for name, value in tuned.chosen.items():
        saved = state.pop(prefix + name, value)
        tuned.chosen[name] = None if saved is None or math.isnan(saved) else float(saved)
