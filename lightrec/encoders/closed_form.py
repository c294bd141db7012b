"""Models that are solved once from the graph, instead of trained."""

from abc import abstractmethod

import torch
from torch import Tensor

from lightrec.data import Graph
from lightrec.encoders.base import Encoder
from lightrec.plugin import Progress

Solution = dict[str, Tensor]


class ClosedForm(Encoder):
    """Write `solve`, and a `ranker` that uses `solution`. Checkpoints hold the solution, so a run opens at once."""

    _solution: Solution | None = None

    @abstractmethod
    def solve(self) -> Solution:
        """Whatever is dear to compute from `self.graph`, as named tensors."""

    @property
    def solution(self) -> Solution:
        if self._solution is None:
            with torch.no_grad(), torch.autocast(self.graph.edges.device.type, enabled=False):
                self._solution = self.solve()
        return {name: tensor.to(self.graph.edges.device) for name, tensor in self._solution.items()}

    def setup(self, graph: Graph) -> None:
        if getattr(self, "graph", None) is not graph:
            self._solution = None
        super().setup(graph)

    def start_epoch(self, progress: Progress) -> None:
        self._solution = self.solution  # here, solving counts as training time

    def get_extra_state(self) -> Solution:
        return self.solution

    def set_extra_state(self, state: Solution) -> None:
        self._solution = state
