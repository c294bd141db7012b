"""The interface of models that are solved once."""

from abc import abstractmethod
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Literal

import torch
from torch import Tensor

from lightrec.data.graph import Graph
from lightrec.errors import require
from lightrec.models.base import Model
from lightrec.ops import SparseMatrix
from lightrec.plugin import Progress
from lightrec.support.limits import require_memory
from lightrec.support.progress import stage

Solution = dict[str, Tensor]
Pruning = int | Literal["auto"] | None  # how many weights to keep for each item

_AUTO_NEIGHBOURS = 200
_OPERATIONS_PER_USER_AND_EDGE = 32


class ClosedForm(Model):
    """A model that is solved once. Write `solve`, and a `ranker` that uses `solution`.

    Checkpoints hold the solution, so a run opens at once.
    """

    _solution: Solution | None = None
    _is_sketched = False

    @abstractmethod
    def solve(self) -> Solution:
        """Compute from `self.graph` whatever is costly, and return it as named tensors."""

    def operations(self) -> float:
        return _OPERATIONS_PER_USER_AND_EDGE * self.graph.num_users * self.graph.num_edges

    @property
    def solution(self) -> Solution:
        """What `solve` returned, on the graph's device. The model is solved on first use."""
        if self._solution is None:
            self._require_precision()
            precisely = torch.autocast(self.graph.edges.device.type, enabled=False)
            with torch.no_grad(), precisely, stage(f"Solving {self.display_name}"):
                self._solution = self.solve()
        return {name: tensor.to(self.graph.edges.device) for name, tensor in self._solution.items()}

    @contextmanager
    def sketched(self) -> Iterator[bool]:
        if self._is_sketched or not self._has_sketch:
            yield self._is_sketched
            return
        self._solution, self._is_sketched = None, True
        try:
            yield True
        finally:
            self._solution, self._is_sketched = None, False

    @property
    def _has_sketch(self) -> bool:
        """Whether `solve` does less while the model `_is_sketched`."""
        return False

    def setup(self, graph: Graph) -> None:
        if getattr(self, "graph", None) is not graph:
            self._solution = None
        super().setup(graph)

    def start_epoch(self, progress: Progress) -> None:
        self._require_precision()  # before the rest of an ensemble is trained

    def _require_precision(self) -> None:
        require(
            self.graph.matrix.values.itemsize >= 4,
            f"{type(self).__name__} counts and solves in the model's own precision, for which 16 bits are too few. "
            "Use --trainer.precision bf16-mixed or 32-true.",
        )

    def ensure_solved(self) -> None:
        self._solution = self.solution

    def get_extra_state(self) -> Solution | None:
        return self._solution

    def set_extra_state(self, state: Solution | None) -> None:
        self._solution = state

    def _sparse_solution(self) -> SparseMatrix:
        """Return the square matrix whose buffers `solve` returned."""
        saved = self.solution
        return SparseMatrix(saved["offsets"], saved["columns"], saved["values"], len(saved["offsets"]) - 1)

    def _require_memory(self, needed: int, remedy: str) -> None:
        what = f"{type(self).__name__}, for {self.graph.num_items:,} items,"
        require_memory(needed, what, remedy, self.graph.edges.device)


def check_pruning(neighbours: Pruning) -> None:
    is_valid = neighbours in ("auto", None) or (isinstance(neighbours, int) and neighbours > 0)
    require(is_valid, f"neighbours must be 1 or more, auto or null, not {neighbours}.")


def kept_weights(neighbours: Pruning, is_large: bool) -> int | None:
    """Return how many weights to keep for each item, or None for the exact model."""
    return (_AUTO_NEIGHBOURS if is_large else None) if neighbours == "auto" else neighbours
