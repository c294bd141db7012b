"""Models that are solved once from the graph, instead of trained."""

from abc import abstractmethod
from pathlib import Path

import psutil
import torch
from torch import Tensor

from lightrec.data import Graph
from lightrec.encoders.base import Encoder
from lightrec.errors import require
from lightrec.plugin import Progress

Solution = dict[str, Tensor]

_CONTAINER_LIMIT = Path("/sys/fs/cgroup/memory.max")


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


def require_memory(needed: int, encoder: Encoder, remedy: str) -> None:
    """Refuse beforehand, since a process that runs out of memory is killed without a word."""
    device = encoder.graph.edges.device
    free = torch.cuda.mem_get_info(device)[0] if device.type == "cuda" else _free_memory()
    sizes = f"{needed / 1e9:.1f} GB for {encoder.graph.num_items:,} items, but {free / 1e9:.1f} GB is free"
    require(needed <= free, f"{type(encoder).__name__} needs {sizes}. {remedy}")


def _free_memory() -> int:
    free = psutil.virtual_memory().available
    limit = _CONTAINER_LIMIT.read_text().strip() if _CONTAINER_LIMIT.exists() else "max"
    return free if limit == "max" else min(free, int(limit) - psutil.Process().memory_info().rss)
