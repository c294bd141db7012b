"""Ways to tell how hard a training edge is."""

from pathlib import Path

import torch
import torch.nn.functional as F
from torch import Tensor

from lightrec.data.graph import Graph
from lightrec.errors import require
from lightrec.models.base import Model
from lightrec.pacings import Pacing
from lightrec.ranking.rankers import Ranker
from lightrec.samplers.teacher import teacher_ranker
from lightrec.selectors.base import DEFAULT_PACING, Order, Selector
from lightrec.step import Negatives, Request

_RIVALS = 32


class ByDegree(Selector):
    """The edges of popular items are the easy ones."""

    def difficulty(self, request: Request) -> Tensor:
        return -self.graph.item_degrees[request.positives]


class ByAge(Selector):
    """Recent edges are the easy ones, by their latest event."""

    pairs: Tensor
    latest: Tensor

    def setup(self, graph: Graph) -> None:
        super().setup(graph)
        histories, times = graph.histories, graph.histories.times
        require(times is not None, "ByAge needs times. Add --data.time_column, or use another selector.")
        assert times is not None
        pairs, places = (histories.users * graph.num_items + histories.items).unique(return_inverse=True)
        latest = torch.empty_like(pairs).scatter_reduce_(0, places, times, "amax", include_self=False)
        self.register_buffer("pairs", pairs, persistent=False)
        self.register_buffer("latest", latest, persistent=False)

    def difficulty(self, request: Request) -> Tensor:
        return -self.latest[torch.searchsorted(self.pairs, request.users * self.graph.num_items + request.positives)]


class ByLoss(Selector):
    """Self-paced learning: by the current model's BPR loss against other rows' items (Kumar et al., 2010)."""

    def difficulty(self, request: Request) -> Tensor:
        rivals = Negatives(request.positives[None, :_RIVALS], group_size=len(request.users))
        return F.softplus(request.scores(rivals) - request.positive_scores()[:, None]).mean(1)


class ByTeacher(Selector):
    """By how many of the other rows' items a frozen teacher puts above the positive."""

    def __init__(
        self,
        teacher: Model | Path | None = None,
        pacing: Pacing = DEFAULT_PACING,
        start: float = 0.2,
        order: Order = "easy_first",
    ) -> None:
        """
        Args:
            teacher: An earlier run's folder, or an encoder without parameters. The default is popularity.
            pacing: How fast the share grows from start to 1.
            start: The share of the edges that is trained on when the pacing is at 0.
            order: easy_first, or a control: hard_first, or random, which is one fixed shuffle.
        """
        super().__init__(pacing, start, order)
        self.teacher = teacher

    def setup(self, graph: Graph) -> None:
        super().setup(graph)
        self._ranker: Ranker | None = None

    def difficulty(self, request: Request) -> Tensor:
        if self._ranker is None:  # only training needs the teacher, so a finished run opens without it
            self._ranker = teacher_ranker(self.teacher, self.graph)
        rivals = request.positives[:_RIVALS].expand(len(request.users), -1)
        items = torch.cat([request.positives[:, None], rivals], dim=1)
        scores = self._ranker.pool_scores(request.users, items, self.graph)
        return (scores[:, 1:] > scores[:, :1]).sum(1)
