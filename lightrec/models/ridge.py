"""Linear item-to-item models that read a history's times or order."""

from collections.abc import Callable, Sequence
from functools import partial

import torch
import torch.nn.functional as F
from torch import Tensor

from lightrec.data.graph import Graph
from lightrec.data.histories import Histories
from lightrec.data.trends import decay, half_lives
from lightrec.data.weights import by_weight, usual_weight
from lightrec.errors import require
from lightrec.models.closed_form import Solution
from lightrec.models.tuned import Tuned
from lightrec.ops import SparseMatrix
from lightrec.ops.ridge import (
    EXACT_COLUMNS,
    SKETCHED_COLUMNS,
    GramInverse,
    from_columns,
    kernel_inverse,
    local_inverse,
    local_operations,
    through_kernel,
)
from lightrec.ops.similarity import chained_product, sparse_product
from lightrec.ranking import Query, Ranker
from lightrec.ranking.rankers import ItemToItemRanker

_FLOOR = 0.2  # the least that an earlier event weighs in the regression
_REVERSED_WEIGHT = 0.5
_MOST_ENTRIES, _MOST_SKETCHED_ENTRIES = 2**25, 2**22  # of the regression's inputs
_BYTES_PER_ENTRY = 80
_MOST_USERS_TIMES_EDGES, _NEIGHBOURS = 1e11, 200


class _Ridge(Tuned):
    @property
    def _has_sketch(self) -> bool:
        return self.graph.num_items > SKETCHED_COLUMNS

    def _inverse(self, inputs: SparseMatrix, ridge: float) -> GramInverse:
        return GramInverse.of(inputs, ridge, SKETCHED_COLUMNS if self._is_sketched else EXACT_COLUMNS)


class RecencyRidge(_Ridge):
    """What goes with the user's recent items, in other users' histories.

    It is a ridge regression of the roots of users' decayed counts on themselves. With repeats, an item predicts itself.
    """

    reads_weights = True

    def __init__(self, half_life: float | None = None, ridge: float | None = None) -> None:
        """
        Args:
            half_life: Of an event's worth, in days, or null to have validation edges choose it.
            ridge: The strength of the penalty on the weights, or null likewise.
        """
        super().__init__(half_life=half_life, ridge=ridge)

    def candidates(self) -> dict[str, Sequence[float]]:
        for_ever, *falling = half_lives(self.graph.histories)
        if self._is_large:  # and so each solve is slow
            return {"half_life": [*falling[2:3], for_ever], "ridge": [300.0]}
        return {"half_life": [*falling[1:5], for_ever], "ridge": [300.0, 100.0, 1000.0]}

    def operations(self) -> float:
        if self._is_large:
            return local_operations(self.graph.matrix)
        return min(*self.graph.matrix.shape, EXACT_COLUMNS) ** 3 + 4 * self.graph.num_users * self.graph.num_edges

    def solve(self) -> Solution:
        usual = usual_weight(self.graph.histories, self.graph.num_items)
        solution = self._regression(self._inputs(usual), self.setting("ridge"))
        return solution | ({} if usual is None else {"usual_weight": usual})

    def _inputs(self, usual: Tensor | None) -> SparseMatrix:
        graph = self.graph
        return _decayed_roots(graph, graph.histories, graph.histories.end, self.setting("half_life"), usual)

    def _regression(self, inputs: SparseMatrix, ridge: float) -> Solution:
        if self._is_large:
            rows, values = local_inverse(inputs, ridge, _NEIGHBOURS)
            values.mul_(-ridge)[:, 0] += 1
            return dict(from_columns(rows, values).named_buffers())
        exact = SKETCHED_COLUMNS if self._is_sketched else EXACT_COLUMNS
        if 2 * self.graph.num_users <= min(self.graph.num_items, 4 * exact, 2 * EXACT_COLUMNS):
            return {"kernel": kernel_inverse(inputs, ridge)}
        return self._inverse(inputs, ridge)._asdict()

    def scorer(self) -> Callable[[Query], Tensor]:
        times_weights, half_life, usual = self._weights(), self.setting("half_life"), self.solution.get("usual_weight")
        return lambda query: times_weights(_decayed_roots(query.graph, query.histories, query.time, half_life, usual))

    def _weights(self) -> Callable[[SparseMatrix], Tensor]:
        """Return the product with the weights (X'X + ridge I)^-1 X'X, which are dense and so are kept as factors."""
        solution = self.solution
        if "offsets" in solution:
            return partial(sparse_product, right=self._sparse_solution())
        inputs = self._inputs(solution.pop("usual_weight", None))
        by_item = inputs.transposed()
        if "kernel" in solution:
            return lambda history: through_kernel(history, inputs, by_item, solution["kernel"])
        return lambda history: chained_product(by_item, inputs, GramInverse(**solution).times(history)).T

    @property
    def _is_large(self) -> bool:
        """Whether ranking for all users through the factors would take too long."""
        return self.graph.num_users * self.graph.num_edges > _MOST_USERS_TIMES_EDGES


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
        neighbours: int = 200,
    ) -> None:
        """
        Args:
            steps: In the regression, an earlier event's weight falls by a factor of e in so many steps back.
            ridge: The strength of the penalty on the weights, or null to have validation edges choose it.
            scoring_steps: As steps, for the history that is scored, or null likewise.
            scoring_floor: The least that an event of that history weighs, or null likewise.
            history_length: How many earlier events are read.
            neighbours: About how many weights are kept for each item that is predicted.
        """
        super().__init__(scoring_steps=scoring_steps, scoring_floor=scoring_floor, ridge=ridge)
        require(min(steps, history_length, neighbours) > 0, "steps, history_length and neighbours must be above 0.")
        self.steps, self.window, self.neighbours = steps, history_length, neighbours

    def candidates(self) -> dict[str, Sequence[float]]:
        return {"scoring_steps": [2.0, 1.0, 4.0, 8.0], "scoring_floor": [0.1, 0.02, 0.3], "ridge": [100.0, 30.0, 300.0]}

    def operations(self) -> float:
        exact = min(self.graph.num_items, EXACT_COLUMNS)
        return exact**3 + exact * min(2 * self.window * len(self.graph.histories.items), _MOST_ENTRIES)

    def solve(self) -> Solution:
        inputs, targets, scales = self._regression()
        rows, items = inputs.entries()
        products = _sums(self.graph, targets[rows], items, scales[rows] * inputs.values, self.graph.num_items)
        del rows, items
        weights = self._inverse(inputs, self.setting("ridge")).pruned_times(products, self.neighbours)
        return dict(weights.named_buffers())

    def ranker(self) -> Ranker:
        steps, floor = self.setting("scoring_steps"), self.setting("scoring_floor")

        def inputs(query: Query) -> SparseMatrix:
            latest = query.histories.latest(self.window)
            worth = _weights(latest.steps_back, steps, floor)
            return _sums(self.graph, latest.users, latest.items, worth, len(query))

        return ItemToItemRanker(self.graph, self._sparse_solution(), inputs)

    def _regression(self) -> tuple[SparseMatrix, Tensor, Tensor]:
        """Build a row for each event, and one with its history reversed. A large log gives each user's latest alone.

        Returns the inputs (rows, items), each row's target item (rows), and the root of its weight (rows).
        """
        histories = self.graph.histories
        count, after = len(histories.items), histories.steps_back
        before = histories.lengths[histories.users] - 1 - after
        scales = self.graph.matrix.values.new_tensor([1.0, _REVERSED_WEIGHT**0.5]).repeat_interleave(count)
        lengths = torch.cat([before, after]).clamp(max=self.window)
        most = _MOST_SKETCHED_ENTRIES if self._is_sketched else _MOST_ENTRIES
        depth = (lengths.new_zeros(count).index_add_(0, after.repeat(2), lengths).cumsum(0) <= most).sum()
        lengths *= after.repeat(2) < depth.clamp(min=1)
        self._require_memory(_BYTES_PER_ENTRY * int(lengths.sum()), "Lower its history_length.")
        rows, offsets = torch.repeat_interleave(lengths), F.pad(lengths.cumsum(0), (1, 0))
        gaps = torch.arange(len(rows), device=rows.device) - offsets[rows]
        places = torch.where(rows < count, rows - gaps - 1, rows - count + gaps + 1)
        worth = scales[rows] * _weights(gaps, self.steps, _FLOOR)
        return _sums(self.graph, rows, histories.items[places], worth, 2 * count), histories.items.repeat(2), scales


def _sums(graph: Graph, rows: Tensor, items: Tensor, values: Tensor, num_rows: int) -> SparseMatrix:
    return SparseMatrix.from_repeats(rows, items, (num_rows, graph.num_items), values.to(graph.matrix.values.dtype))


def _decayed_roots(
    graph: Graph, histories: Histories, time: int | None, half_life: float, usual: Tensor | None
) -> SparseMatrix:
    worth = decay(histories, time, half_life).clamp(min=1e-12)  # an old history still beats none
    counts = _sums(graph, histories.users, histories.items, worth, len(histories))
    counts = by_weight(counts, histories, usual)
    return counts.with_values(counts.values.sqrt())


def _weights(gaps: Tensor, steps: float, floor: float) -> Tensor:
    return (-gaps / steps).exp().clamp(min=floor)
