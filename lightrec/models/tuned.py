"""Closed-form models that choose their own settings on validation edges."""

import math
from abc import abstractmethod
from collections.abc import Callable, Sequence
from typing import ClassVar

from torch import Tensor

from lightrec.errors import require
from lightrec.models.closed_form import ClosedForm
from lightrec.plugin.calibrated import Chosen
from lightrec.ranking import Query, Ranker
from lightrec.ranking.accuracy import LONG_NDCG
from lightrec.ranking.lists import top_items
from lightrec.ranking.rankers import QueryRanker
from lightrec.ranking.validation import FitSummary, Validation
from lightrec.support import budget

_MOST_USERS = 4000


class Tuned(ClosedForm):
    """A model whose null settings start from their first candidates, until validation edges choose each in turn.

    Attributes:
        unsolved: The settings that only scoring reads, so that changing them keeps the solution.
        may_be_zero: The settings that need not be above 0.
    """

    unsolved: ClassVar[tuple[str, ...]] = ()
    may_be_zero: ClassVar[tuple[str, ...]] = ()

    def __init__(self, **settings: float | None) -> None:
        super().__init__()
        for name, value in settings.items():
            is_allowed = value is None or value > 0 or (value == 0 and name in self.may_be_zero)
            require(is_allowed, f"{name} must be above 0, not {value}.")
        self.given = settings
        self.open_settings = [name for name, value in settings.items() if value is None]

    @property
    def chosen(self) -> Chosen:
        """The values of the open settings. Assigning others discards a solution that depends on them."""
        return self._chosen

    @chosen.setter
    def chosen(self, values: Chosen) -> None:
        earlier, self._chosen = getattr(self, "_chosen", {}), values
        if any(earlier.get(name) != values.get(name) for name in {*earlier, *values}.difference(self.unsolved)):
            self._solution = None

    @abstractmethod
    def candidates(self) -> dict[str, Sequence[float]]:
        """Return the values to try for each setting."""

    def scorer(self) -> Callable[[Query], Tensor]:
        """Return the function that answers a query under the present settings. Write this, or else `ranker`."""
        raise NotImplementedError

    def setting(self, name: str) -> float:
        """Return a setting's value: the given one, or else the chosen one, or else the first candidate."""
        value = self.chosen.get(name) if self.given[name] is None else self.given[name]
        return self.candidates()[name][0] if value is None else value

    def ranker(self) -> Ranker:
        return QueryRanker(self.graph, self.scorer())

    def validation_accuracy(self, validation: Validation) -> float:
        """Measure the present settings on validation edges."""
        return validation.accuracy_of(top_items(self.ranker(), validation.query, LONG_NDCG.k).items, LONG_NDCG)

    def calibrate(self, validation: Validation) -> FitSummary:
        if not len(validation.users) or not self.open_settings:
            return {}
        with self.sketched():
            self._choose(validation.sample(_MOST_USERS))
        # JSON has no infinity, so 0 stands for it.
        return {"settings": {name: 0.0 if value == math.inf else value for name, value in self.chosen.items()}}

    def _choose(self, sample: Validation) -> None:
        # Never from an earlier choice, or a resumed fit could end elsewhere than an unbroken one.
        best, best_solution = {name: self.candidates()[name][0] for name in self.open_settings}, None
        accuracies: dict[tuple[float, ...], float] = {}
        for name in self.open_settings:
            for value in self.candidates()[name]:
                trial = tuple({**best, name: value}.values())
                if trial not in accuracies and not (accuracies and budget.is_late()):
                    self.chosen = {**best, name: value}
                    accuracies[trial] = self.validation_accuracy(sample)
                    if trial == max(accuracies, key=accuracies.__getitem__):
                        best_solution = self._solution
            self.chosen = best = dict(zip(best, max(accuracies, key=accuracies.__getitem__), strict=True))
            self._solution = best_solution
