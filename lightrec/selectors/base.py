"""The selector interface."""

import math
from abc import abstractmethod
from dataclasses import replace
from typing import Literal

import torch
from torch import Tensor

from lightrec.encoders.sequential.base import SequenceEncoder
from lightrec.errors import require
from lightrec.ops.pairs import pair_hash
from lightrec.pacings import Linear, Pacing
from lightrec.parts import Parts
from lightrec.plugin import Default, Plugin, Progress
from lightrec.step import Request

Order = Literal["easy_first", "hard_first", "random"]
DEFAULT_PACING = Default.of(Linear)


class Selector(Plugin):
    """Trains on the easiest of each batch's edges, in a share that grows (Hacohen and Weinshall, 2019)."""

    kind = "selector"

    def __init__(self, pacing: Pacing = DEFAULT_PACING, start: float = 0.2, order: Order = "easy_first") -> None:
        """
        Args:
            pacing: How fast the share grows from start to 1.
            start: The share of the edges that is trained on when the pacing is at 0.
            order: easy_first, or a control: hard_first, or random, which is one fixed shuffle.
        """
        super().__init__()
        require(0 <= start <= 1, f"start must be from 0 to 1, not {start}.")
        self.pacing, self.start, self.order = Default.build(pacing), start, order

    @abstractmethod
    def difficulty(self, request: Request) -> Tensor:
        """Return the difficulty of each row's edge, where higher is harder: (B)."""

    def connect(self, parts: Parts) -> None:
        require(
            not isinstance(parts.encoder, SequenceEncoder),
            f"A sequence encoder trains on whole sequences, so {type(self).__name__} cannot leave edges out. "
            "Add --model.selector null.",
        )

    def share(self, progress: Progress) -> float:
        return 1 - (1 - self.start) * (1 - self.pacing(progress))

    @torch.no_grad()
    def forward(self, request: Request) -> Request:
        """Return the request for the rows that are kept. Batches are shuffled, so their easiest are the log's."""
        size = len(request.users)
        count = max(math.ceil(self.share(request.progress) * size), 1)
        if count == size:
            return request
        difficulty = pair_hash(request.users, request.positives) if self.order == "random" else self.difficulty(request)
        require(difficulty.shape == (size,), f"difficulty must return ({size},), not {tuple(difficulty.shape)}.")
        rows = difficulty.argsort(descending=self.order == "hard_first", stable=True)[:count].sort().values
        positives = request.positives[rows]
        shares = torch.bincount(positives, minlength=self.graph.num_items) / count  # no longer those of the whole log
        return replace(request, users=request.users[rows], positives=positives, item_shares=shares)

    def report(self, progress: Progress) -> dict[str, float]:
        return {"share": self.share(progress)}
