"""Linear item-to-item models that read a history's times or order."""

from abc import abstractmethod
from collections.abc import Callable, Sequence

import torch
from torch import Tensor

from lightrec.data.trends import decay, half_lives
from lightrec.encoders.closed_form.base import Solution
from lightrec.encoders.closed_form.tuned import Tuned
from lightrec.errors import require
from lightrec.ops import SparseMatrix
from lightrec.ops.ridge import EXACT_COLUMNS, ridge_weights
from lightrec.ops.similarity import sparse_product
from lightrec.ranking import Query

_FLOOR = 0.2  # the least that an earlier event weighs in the regression
_REVERSED_WEIGHT = 0.5


class _Ridge(Tuned):
    def __init__(self, neighbours: int, **settings: float | None) -> None:
        super().__init__(**settings)
        require(neighbours > 0, f"neighbours must be 1 or more, not {neighbours}.")
        self.neighbours = neighbours

    @abstractmethod
    def _regression(self) -> tuple[SparseMatrix, SparseMatrix]:
        """The inputs and the targets, both (rows, items)."""

    @abstractmethod
    def _profiles(self) -> Callable[[Query], SparseMatrix]:
        """What turns a query's histories into inputs (m, items), with the present settings."""

    def operations(self) -> float:
        return 2 * self.graph.num_items * min(self.graph.num_items, EXACT_COLUMNS) ** 2

    def solve(self) -> Solution:
        return dict(ridge_weights(*self._regression(), self.setting("ridge"), self.neighbours).named_buffers())

    def scorer(self) -> Callable[[Query], Tensor]:
        saved, profiles = self.solution, self._profiles()
        weights = SparseMatrix(saved["offsets"], saved["columns"], saved["values"], self.graph.num_items)
        return lambda query: sparse_product(profiles(query), weights)

    def _sums(self, rows: Tensor, items: Tensor, values: Tensor, num_rows: int) -> SparseMatrix:
        shape = (num_rows, self.graph.num_items)
        return SparseMatrix.from_repeats(rows, items, shape, values.to(self.graph.matrix.values.dtype))


class RecencyRidge(_Ridge):
    """Ridge regression of the roots of users' decayed counts on themselves. An item may predict itself, for repeats."""

    def __init__(self, half_life: float | None = None, ridge: float | None = None, neighbours: int = 500) -> None:
        """
        Args:
            half_life: Of an event's worth, in days, or null to have validation edges choose it.
            ridge: The strength of the penalty on the weights, or null likewise.
            neighbours: How many weights are kept for each item that is predicted.
        """
        super().__init__(neighbours, half_life=half_life, ridge=ridge)

    def candidates(self) -> dict[str, Sequence[float]]:
        for_ever, *falling = half_lives(self.graph.histories)
        return {"half_life": [*falling[1:5], for_ever], "ridge": [300.0, 100.0, 1000.0]}

    def _regression(self) -> tuple[SparseMatrix, SparseMatrix]:
        profiles = self._profiles()(Query.of_graph(self.graph))
        return profiles, profiles

    def _profiles(self) -> Callable[[Query], SparseMatrix]:
        half_life = self.setting("half_life")

        def profiles(query: Query) -> SparseMatrix:
            histories = query.histories
            worth = decay(histories, query.time, half_life).clamp(min=1e-12)  # an old history still beats none
            counts = self._sums(histories.users, histories.items, worth, len(query))
            return counts.with_values(counts.values.sqrt())

        return profiles


class SequentialRidge(_Ridge):
    """Ridge regression of each event on those before it, the nearest weighing most (SLIST: Choi et al., 2021)."""

    unsolved = ("scoring_steps", "scoring_floor")

    def __init__(
        self,
        steps: float = 2.0,
        ridge: float | None = None,
        scoring_steps: float | None = None,
        scoring_floor: float | None = None,
        history_length: int = 20,
        neighbours: int = 500,
    ) -> None:
        """
        Args:
            steps: In the regression, an earlier event's weight falls by a factor of e in so many steps back.
            ridge: The strength of the penalty on the weights, or null to have validation edges choose it.
            scoring_steps: As steps, for the history that is scored, or null likewise.
            scoring_floor: The least that an event of that history weighs, or null likewise.
            history_length: How many earlier events are read.
            neighbours: How many weights are kept for each item that is predicted.
        """
        super().__init__(neighbours, scoring_steps=scoring_steps, scoring_floor=scoring_floor, ridge=ridge)
        require(steps > 0 and history_length > 0, "steps and history_length must be above 0.")
        self.steps, self.window = steps, history_length

    def candidates(self) -> dict[str, Sequence[float]]:
        return {"scoring_steps": [2.0, 1.0, 4.0, 8.0], "scoring_floor": [0.1, 0.02, 0.3], "ridge": [100.0, 30.0, 300.0]}

    def _regression(self) -> tuple[SparseMatrix, SparseMatrix]:
        """A row for each event, and one more for it with the history reversed."""
        histories = self.graph.histories
        count, after = len(histories.items), histories.steps_back
        before = histories.lengths[histories.users] - 1 - after
        entries = []
        for first_row, direction, room, scale in ((0, -1, before, 1.0), (count, 1, after, _REVERSED_WEIGHT**0.5)):
            for gap in range(self.window):
                events = (room > gap).nonzero()[:, 0]
                weights = scale * _weights(torch.full_like(events, gap), self.steps, _FLOOR)
                entries.append((first_row + events, histories.items[events + direction * (gap + 1)], weights))
        rows, items, weights = map(torch.cat, zip(*entries, strict=True))
        inputs = self._sums(rows, items, weights, 2 * count)
        scales = inputs.values.new_tensor([1.0, _REVERSED_WEIGHT**0.5]).repeat_interleave(count)
        return inputs, SparseMatrix.one_hot(histories.items.repeat(2), self.graph.num_items).with_values(scales)

    def _profiles(self) -> Callable[[Query], SparseMatrix]:
        steps, floor = self.setting("scoring_steps"), self.setting("scoring_floor")

        def profiles(query: Query) -> SparseMatrix:
            latest = query.histories.latest(self.window)
            return self._sums(latest.users, latest.items, _weights(latest.steps_back, steps, floor), len(query))

        return profiles


def _weights(gaps: Tensor, steps: float, floor: float) -> Tensor:
    return (-gaps / steps).exp().clamp(min=floor)
