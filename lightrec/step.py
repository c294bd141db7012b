"""The records of one training step: what a sampler is asked and returns, and what a loss reads."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import torch
import torch.nn.functional as F
from torch import Tensor

from lightrec.embeddings import Embeddings
from lightrec.errors import LightrecError, require
from lightrec.plugin import Progress
from lightrec.scorers.base import Scorer

Average = Literal["edge", "user"]
Matrix = Callable[[Tensor, Tensor], Tensor]

# Low enough to give no loss and no gradient, yet finite, even in float16: infinities breed NaN.
MASKED_SCORE = -1e4


@dataclass(frozen=True)
class Negatives:
    """n negatives for each of a batch's B rows: items, or else synthetic vectors.

    Attributes:
        items: Item rows, (G, n), one line for each group of rows.
        vectors: Synthetic item vectors, (G, n, d), in place of `items`.
        group_size: How many consecutive rows share a line, so G is B / group_size, rounded up.
        valid: False where an item is a training positive of that row's user, (B, n). None if none is.
        item_shares: For every item, the chance that a draw gives it, (items). None if equal or unknown.
        l2_scale: What `model.l2` is multiplied by in this step, since harder negatives need more.
        l2_averaged: Whether a row's negatives count as one in L2, so that its strength holds for any number of them.
    """

    items: Tensor | None = None
    vectors: Tensor | None = None
    group_size: int = 1
    valid: Tensor | None = None
    item_shares: Tensor | None = None
    l2_scale: float = 1.0
    l2_averaged: bool = False

    def by_row(self, values: Tensor, batch_size: int) -> Tensor:
        """Something given per group (G, ...), such as `items`, repeated for each row: (B, ...)."""
        return values if self.group_size == 1 else values.repeat_interleave(self.group_size, dim=0)[:batch_size]

    def items_by_row(self, batch_size: int) -> Tensor:
        """Each row's items: (B, n)."""
        assert self.items is not None, "these negatives are synthetic vectors"
        return self.by_row(self.items, batch_size)

    def against(self, users: Tensor, items: Tensor, matrix: Matrix) -> Tensor:
        """Score each row's user (B, d) against its group's `items` (G, n, ...), masking where not valid: (B, n)."""
        spare_rows = len(items) * self.group_size - len(users)
        grouped = F.pad(users, (0, 0, 0, spare_rows)) if spare_rows else users
        scores = matrix(grouped.unflatten(0, (len(items), -1)), items).flatten(0, 1)
        return self.masked(scores[: len(users)] if spare_rows else scores)

    def masked(self, scores: Tensor) -> Tensor:
        """`scores` (B, n), with `MASKED_SCORE` where a negative is not valid."""
        return scores if self.valid is None else scores.where(self.valid, MASKED_SCORE)

    def _check_shape(self, batch_size: int) -> None:
        given, dimensions = (self.items, 2) if self.vectors is None else (self.vectors, 3)
        groups = math.ceil(batch_size / self.group_size)
        if given is None or given.dim() != dimensions or len(given) != groups:
            got = None if given is None else tuple(given.shape)
            raise LightrecError(f"The sampler must give items ({groups}, n) or vectors ({groups}, n, d), not {got}.")


@dataclass(frozen=True)
class Request:
    """What a sampler is given.

    Attributes:
        users: User rows, (B).
        positives: Each row's positive item, (B).
        item_shares: For every item, the chance that it is a row's positive, (items).
        embeddings: The encoder's output for this step.
        scorer: The training scorer.
        progress: How far training has come.
    """

    users: Tensor
    positives: Tensor
    item_shares: Tensor
    embeddings: Embeddings
    scorer: Scorer
    progress: Progress

    @torch.no_grad()
    def positive_scores(self) -> Tensor:
        """The current model's scores of the positives, without gradients: (B)."""
        if self.scorer._reads_rows:
            return self.scorer.lookup(self.embeddings, self.users, self.positives[:, None])[:, 0]
        return self.scorer(self.embeddings.users(self.users), self.embeddings.items(self.positives))

    @torch.no_grad()
    def scores(self, pool: Negatives) -> Tensor:
        """The current model's scores of a pool of items, without gradients: (B, n)."""
        assert pool.items is not None, "only a pool of items can be scored"
        if pool.group_size == 1 or self.scorer._reads_rows:
            return pool.masked(self.scorer.lookup(self.embeddings, self.users, pool.items_by_row(len(self.users))))
        return pool.against(self.embeddings.users(self.users), self.embeddings.items(pool.items), self.scorer.matrix)


class Step:
    """What a loss is given: B training edges, each with n negatives.

    Attributes:
        positive_scores: (B).
        negative_scores: (B, n). A shared negative that is really the user's positive has `MASKED_SCORE`.
        users: User rows, (B).
        positives: Item rows, (B).
        negatives: What the sampler returned.
        user_vectors: (B, d).
        positive_vectors: (B, d).
        negative_vectors: (G, n, d), one line for each group of rows that share their negatives.
        nodes: The node numbers of the users, the positives and the negative items, in one line.
        embeddings: The encoder's output.
        scorer: The training scorer.
        progress: How far training has come.
    """

    def __init__(self, request: Request, negatives: Negatives) -> None:
        negatives._check_shape(len(request.users))
        self.users, self.positives, self.negatives = request.users, request.positives, negatives
        self.embeddings, self.scorer, self.progress = request.embeddings, request.scorer, request.progress
        self._drawn = self.positives[:0, None] if negatives.items is None else negatives.items
        items = torch.cat([self.positives, self._drawn.flatten()])
        self.nodes = torch.cat([self.users, items + self.embeddings.num_users])
        if negatives.vectors is None and (negatives.group_size == 1 or self.scorer._reads_rows):
            own_items = torch.cat([self.positives[:, None], negatives.items_by_row(len(self.users))], dim=1)
            scores = self.scorer.lookup(self.embeddings, self.users, own_items)
            self.positive_scores, self.negative_scores = scores[:, 0], negatives.masked(scores[:, 1:])
        else:
            self.positive_scores = self.scorer(self.user_vectors, self.positive_vectors)
            self.negative_scores = negatives.against(self.user_vectors, self.negative_vectors, self.scorer.matrix)
            require(
                not self.scorer._reads_rows or request.positive_scores().allclose(self.positive_scores, atol=1e-4),
                f"{type(self.scorer).__name__}.lookup scores items' rows, and this sampler's negatives are vectors.",
            )

    @property
    def user_vectors(self) -> Tensor:
        return self._vectors[0]

    @property
    def positive_vectors(self) -> Tensor:
        return self._vectors[1]

    @property
    def negative_vectors(self) -> Tensor:
        synthetic = self.negatives.vectors
        return self._vectors[2].unflatten(0, self._drawn.shape) if synthetic is None else synthetic

    @cached_property
    def _vectors(self) -> list[Tensor]:
        """One lookup for all, since the backward pass of each fills a table-sized gradient."""
        with torch.set_grad_enabled(self.embeddings._has_gradients):  # whoever asks first, gradients must flow
            return self.embeddings.nodes(self.nodes).split([len(self.users), len(self.users), self._drawn.numel()])

    def mean_over_negatives(self, values: Tensor) -> Tensor:
        """Each row's mean of `values` (B, n) over its valid negatives: (B)."""
        valid = self.negatives.valid
        if valid is None:
            return values.mean(1)
        return values.where(valid, 0).sum(1) / valid.sum(1).clamp(min=1)

    def mean_over_rows(self, values: Tensor, average: Average = "edge") -> Tensor:
        """The mean of `values` (B): over the edges, or within each user and then over the users."""
        if average == "edge":
            return values.mean()
        _, user_of_row, rows_per_user = self.users.unique(return_inverse=True, return_counts=True)
        return (values / rows_per_user[user_of_row]).sum() / len(rows_per_user)
