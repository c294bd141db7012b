"""The signal interface."""

from abc import abstractmethod
from collections.abc import Sequence

from torch import Tensor

from lightrec.data.trends import half_lives
from lightrec.errors import require
from lightrec.plugin.calibrated import Calibrated
from lightrec.ranking.query import Query
from lightrec.ranking.validation import Validation


class Signal(Calibrated):
    """Describes each pair of a query's user and a candidate item to the reranker."""

    kind = "signal"

    @abstractmethod
    def forward(self, query: Query, candidates: Tensor) -> Tensor:
        """Return s finite values for each of the candidate item rows (m, n) of the query's m users: (m, n, s)."""


class DecayedSignal(Signal):
    """A signal that counts events for ever, and again with each of several half-lives."""

    def __init__(self, half_lives: Sequence[float] | None = None) -> None:
        """
        Args:
            half_lives: In days, or null for four that suit the span of the training events.
        """
        super().__init__()
        require(min(half_lives or [1]) > 0, f"half_lives must be above 0, not {half_lives}.")
        self.given = half_lives

    @property
    def half_lives(self) -> list[float]:
        """The half-lives in force, in days. The first is infinite."""
        return [float("inf"), *(self.chosen.get("half_lives", ()) if self.given is None else self.given)]

    def calibrate(self, validation: Validation) -> None:
        self.chosen = {"half_lives": half_lives(self.graph.histories)[2::2]}  # a refit's span may be another
