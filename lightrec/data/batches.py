"""Batches, made by slicing tensors."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Literal, NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor

from lightrec.data.dataset import Dataset
from lightrec.data.events import HELD_OUT, HeldOutPart
from lightrec.errors import counted, require, warn
from lightrec.ops.sparse import row_entries

Sampling = Literal["edge", "user", "weight"]

_USERS_PER_BATCH = 8192


class Batch(NamedTuple):
    """Training edges for one step.

    Attributes:
        users: User rows, (B).
        items: The positive item of each, (B).
        item_shares: For every item, the chance that it is a row's positive, (items).
    """

    users: Tensor
    items: Tensor
    item_shares: Tensor


class SequenceBatch(NamedTuple):
    """Training events for one step, as sequences laid end to end. The first three are those of a `Batch`.

    Attributes:
        previous: The sequences' items, (N). Without types N is B, and each is the item just before that row's.
        lengths: The events in each sequence, (sequences).
        types: The type of each of those events, (N), if the encoder reads types.
        places: Then the place in `previous` of the event just before each row's, (B).
    """

    users: Tensor
    items: Tensor
    item_shares: Tensor
    previous: Tensor
    lengths: Tensor
    types: Tensor | None = None
    places: Tensor | None = None


class Shard(NamedTuple):
    """Which of several processes this is. Each takes its own rows of every batch."""

    rank: int = 0
    ranks: int = 1

    def of(self, rows: Tensor) -> Tensor:
        """Return this process's rows. Every process must take a step, so a batch of too few rows gives some twice."""
        return rows[self.rank % len(rows) :: self.ranks]


WHOLE = Shard()


class EdgeBatches:
    """An epoch of as many edges as the graph has.

    `edge` gives each edge once. `user` draws a uniform user, then one of that user's edges. `weight` draws
    edges in proportion to their weights.
    """

    def __init__(
        self, dataset: Dataset, batch_size: int, sampling: Sampling, epoch_seed: Callable[[], int], shard: Shard = WHOLE
    ) -> None:
        self.batch_size, self.sampling, self.epoch_seed, self.shard = batch_size, sampling, epoch_seed, shard
        edges = dataset.edges["train"]
        degrees = torch.bincount(edges[0])
        has_negatives = _has_negatives(degrees, len(dataset.items))
        usable = slice(None) if has_negatives.all() else has_negatives[edges[0]]
        self.edges = edges[:, usable]
        if sampling == "weight":
            chances = _checked_weights(dataset.weights.get("train"))[usable]
        elif sampling == "user":
            chances = 1 / degrees[self.edges[0]].double()
        else:
            chances = torch.ones(self.edges.shape[1], dtype=torch.float64)
        chances = chances / chances.sum()
        self.cumulative_chances = None if sampling == "edge" else chances.cumsum(0)
        self.item_shares = torch.bincount(self.edges[1], chances, len(dataset.items)).float()

    def __len__(self) -> int:
        return math.ceil(self.edges.shape[1] / self.batch_size)

    def __iter__(self) -> Iterator[Batch]:
        generator = torch.Generator().manual_seed(self.epoch_seed())
        size = self.edges.shape[1]
        if self.cumulative_chances is None:
            order = torch.randperm(size, generator=generator, dtype=torch.int32 if size < 2**31 else torch.int64)
        else:
            points = torch.rand(size, dtype=torch.float64, generator=generator) * self.cumulative_chances[-1]
            order = torch.searchsorted(self.cumulative_chances, points, right=True)
        for rows in order.split(self.batch_size):
            users, items = self.edges[:, self.shard.of(rows)]
            yield Batch(users, items, self.item_shares)


class WholeUserBatches(EdgeBatches):
    """An epoch of every edge, in which all of a user's edges share a batch. `batch_size` is the mean."""

    def __len__(self) -> int:
        return min(super().__len__(), len(self._offsets) - 1)

    def __iter__(self) -> Iterator[Batch]:
        order = torch.randperm(len(self._offsets) - 1, generator=torch.Generator().manual_seed(self.epoch_seed()))
        for owners in order.tensor_split(len(self)):
            users, items = self.edges[:, row_entries(self._offsets, self.shard.of(owners))[1]]
            yield Batch(users, items, self.item_shares)

    @cached_property
    def _offsets(self) -> Tensor:
        return F.pad(self.edges[0].unique_consecutive(return_counts=True)[1].cumsum(0), (1, 0))


class SequenceBatches:
    """An epoch of every training event but each user's first, in sequences of at most `length`."""

    def __init__(
        self,
        dataset: Dataset,
        batch_size: int,
        length: int,
        epoch_seed: Callable[[], int],
        shard: Shard = WHOLE,
        types: bool = False,
    ) -> None:
        """`batch_size` is a batch's mean number of rows. With `types`, all events are read and targets predicted."""
        self.batch_size, self.sampling, self.epoch_seed, self.shard = batch_size, "edge", epoch_seed, shard
        histories = dataset.graph.activity.to(torch.device("cpu")) if types else dataset.events.select("train")
        users, steps_back = histories.users, histories.steps_back
        usable = _has_negatives(dataset.graph.user_degrees.cpu(), len(dataset.items))[users]
        usable &= steps_back < histories.lengths[users] - 1
        is_target = dataset.types.marks(histories, *dataset.types.targets)
        # Cut from the end, so that the latest events are read as they will be when ranking.
        sequences = (users * (int(steps_back.max()) + 1) + steps_back // length).unique_consecutive(
            return_inverse=True
        )[1]
        places = (usable & torch.isin(sequences, sequences[usable & is_target])).nonzero()[:, 0]
        require(len(places), "A sequence encoder needs users with two training events or more, and there are none.")
        self.users, self.items, self.previous = users[places], histories.items[places], histories.items[places - 1]
        self.is_target = is_target[places]
        self.types = histories.types[places - 1] if types and histories.types is not None else None
        self.offsets = F.pad((steps_back[places] % length == 0).nonzero()[:, 0] + 1, (1, 0))
        targets = self.items[self.is_target]
        self.item_shares = torch.bincount(targets, minlength=len(dataset.items)) / len(targets)
        self.count = min(math.ceil(len(targets) / batch_size), len(self.offsets) - 1)

    def __len__(self) -> int:
        return self.count

    def __iter__(self) -> Iterator[SequenceBatch]:
        order = torch.randperm(len(self.offsets) - 1, generator=torch.Generator().manual_seed(self.epoch_seed()))
        for sequences in order.tensor_split(self.count):
            offsets, rows = row_entries(self.offsets, self.shard.of(sequences))
            places = self.is_target[rows].nonzero()[:, 0]
            typed = () if self.types is None else (self.types[rows], places)
            users, items = self.users[rows[places]], self.items[rows[places]]
            yield SequenceBatch(users, items, self.item_shares, self.previous[rows], offsets.diff(), *typed)


Batches = EdgeBatches | SequenceBatches


@dataclass(frozen=True)
class BatchSource:
    """Makes training batches in the form that an encoder asks for. A setting that is None gets that form's default."""

    dataset: Dataset
    epoch_seed: Callable[[], int]
    batch_size: int | None = None
    sampling: Sampling | None = None
    is_weighted: bool = False
    shard: Shard = WHOLE

    def edges(self) -> EdgeBatches:
        """Return an epoch of single edges."""
        sampling = self.sampling or ("weight" if self.is_weighted else "edge")
        return EdgeBatches(self.dataset, self._size(65_536), sampling, self.epoch_seed, self.shard)

    def users(self) -> WholeUserBatches:
        """Return an epoch of whole users, each with all of that user's edges."""
        require(self.sampling in (None, "edge"), "This encoder reads every edge of a user. Unset data.sampling.")
        return WholeUserBatches(self.dataset, self._size(16_384), "edge", self.epoch_seed, self.shard)

    def sequences(self, length: int, types: bool = False) -> SequenceBatches:
        """Return an epoch of events in order, in sequences of at most this length, and of all `types` or not."""
        require(self.sampling in (None, "edge"), "A sequence encoder reads every event. Unset data.sampling.")
        return SequenceBatches(self.dataset, self._size(2048), length, self.epoch_seed, self.shard, types)

    def _size(self, largest: int) -> int:
        """By default, give 16 to 32 steps an epoch: on a graph, a step costs much the same at any size."""
        return self.batch_size or min(max(2 ** math.ceil(math.log2(self.dataset.graph.num_edges / 32)), 256), largest)


class UserBatches:
    """The users who have edges in a held-out part, for evaluation, or else all users."""

    def __init__(
        self, dataset: Dataset, part: HeldOutPart | None, most: int | None = None, shard: Shard = WHOLE
    ) -> None:
        """With `most`, a sample of so many users, which is the same each time."""
        users = torch.arange(len(dataset.users)) if part is None else dataset.scored_users(part)
        if most is not None:
            users = users[torch.randperm(len(users), generator=torch.Generator().manual_seed(0))[:most].sort().values]
        self.users = users
        self.batches = [batch[shard.rank :: shard.ranks] for batch in users.split(_USERS_PER_BATCH) if len(batch)]

    def __len__(self) -> int:
        return len(self.batches)

    def __iter__(self) -> Iterator[Tensor]:
        return iter(self.batches)


def sample_sizes(scored_users: int | dict[HeldOutPart, int] | None) -> dict[HeldOutPart, int]:
    """Return the most users to score in each held-out part that has such a limit."""
    return dict.fromkeys(HELD_OUT, scored_users) if isinstance(scored_users, int) else scored_users or {}


def _has_negatives(degrees: Tensor, num_items: int) -> Tensor:
    full = degrees == num_items
    require(
        (degrees[~full] > 0).any(),
        "Every user has every item, so there is nothing to recommend. Check the user and item columns.",
    )
    if full.any():
        warn(f"{counted(int(full.sum()), 'user')} with every item: kept in the graph, but not trained on.")
    return ~full


def _checked_weights(weights: Tensor | None) -> Tensor:
    require(weights is not None, "Sampling by weight needs --data.weight_column.")
    assert weights is not None
    require(
        weights.min() >= 0 and weights.max() > 0,
        "Sampling by weight needs weights of 0 or more, and not all 0. "
        "Drop the others with --data.min_weight, or ignore weights with --data.sampling edge.",
    )
    # One slip of the keyboard must not take most of the draws.
    return weights.double().clamp(max=min(max(len(weights) / 100, 10), 100) * float(weights[weights > 0].median()))
