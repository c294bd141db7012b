"""The validation edges, as a model is given them to choose its settings."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import torch
from torch import Tensor

from lightrec.data.choices import FIRST_REAL_TIME
from lightrec.data.dataset import Dataset
from lightrec.data.events import HeldOutPart
from lightrec.data.graph import Graph
from lightrec.data.histories import Histories
from lightrec.ops import SparseMatrix
from lightrec.ops.membership import EntrySet
from lightrec.ranking.accuracy import Accuracy
from lightrec.ranking.fallback import Fallback, hits_of_one_list
from lightrec.ranking.query import Query

# What people are told about a choice: a row of numbers for each thing that was weighed. Nothing is restored from it.
FitSummary = Mapping[str, Mapping[str, float]]


@dataclass(frozen=True, eq=False)
class Validation:
    """The users on whom settings are chosen, and the edges that their lists should find.

    Attributes:
        graph: The training graph.
        users: The rows of the users who have both training events and validation edges, (m). There may be none.
        held_out: The validation edges, (all users, items).
        metric: The run's monitored metric. Call it with hits by rank and the numbers of held-out items.
        fallback: What ranks for the users without training edges, whatever the model.
        events: The events of the validation edges.
        absent: If those are a period's, the known users who had nothing in it, sampled as `users` is.
        everyone: The query for all users, as the validation period begins.
    """

    graph: Graph
    users: Tensor
    held_out: SparseMatrix
    metric: Accuracy
    fallback: Fallback
    events: Histories
    absent: Tensor
    everyone: Query

    @classmethod
    def of(cls, dataset: Dataset, metric: Accuracy, fallback: Fallback, users: Tensor | None = None) -> Self:
        """Return the validation edges of a data set, for these users (m) or for all."""
        graph = dataset.graph
        rows = torch.arange(graph.num_users)
        scored = rows.where(torch.isin(rows, dataset.scored_users("validation")), -1)
        held_out = dataset.matrix("validation").take_rows(scored).to(graph.edges.device)
        events = dataset.scored_events.select("validation").to(graph.edges.device)
        everyone = Query.of_dataset(dataset, "validation") if dataset.is_of_sessions else Query.of_graph(graph)
        is_known = everyone.histories.lengths > 0
        came = held_out.row_lengths().nonzero()[:, 0]
        users = came if users is None else users.to(graph.edges.device)
        absent = (is_known & (held_out.row_lengths() == 0) & is_period(dataset, "validation")).nonzero()[:, 0]
        absent = absent[torch.arange(0, len(absent), max(len(came) / max(len(users), 1), 1)).long()]
        return cls(graph, users[is_known[users]], held_out, metric, fallback, events, absent, everyone)

    @cached_property
    def query(self) -> Query:
        """The query for the lists of `users`, as the validation period begins."""
        return replace(self.everyone[self.users], is_validation=True)

    @property
    def held_out_counts(self) -> Tensor:
        """The number of validation edges of each of `users`: (m)."""
        return self.held_out.row_lengths()[self.users]

    def accuracy_of(self, lists: Tensor, metric: Accuracy | None = None) -> float:
        """Return a metric, by default the run's, of these lists (m, k) for `users`."""
        hits = EntrySet(self.held_out.take_rows(self.users).entries()).contains(
            torch.arange(len(lists), device=lists.device)[:, None], lists
        )
        return (metric or self.metric)(hits, self.held_out_counts)

    def sample(self, most: int) -> Self:
        """Return the validation of an even sample of at most so many users."""
        return replace(self, users=self.users[:: max(math.ceil(len(self.users) / most), 1)])

    def of_old_items(self) -> Self:
        """Return the validation without the edges of new items, which only features can rank."""
        rows, items = self.held_out.entries()
        if (is_old := ~self.graph.new_items[items]).all():
            return self
        held_out = SparseMatrix.from_entries(rows[is_old], items[is_old], self.held_out.shape)
        return replace(self, users=self.users[held_out.row_lengths()[self.users] > 0], held_out=held_out)

    def with_cold_users(self, value: float) -> float:
        """Turn the metric's mean over `users` into its mean over all users, including those without training edges."""
        counts = self.held_out.row_lengths()
        if not len(cold := ((counts > 0) & (self.everyone.histories.lengths == 0)).nonzero()[:, 0]):
            return value
        scores, share = self.fallback.counts(self.everyone), len(cold) / int((counts > 0).sum())
        hits = hits_of_one_list(scores, self.held_out.take_rows(cold), self.metric.k)
        return (1 - share) * value + share * self.metric(hits, counts[cold])


def is_period(dataset: Dataset, part: HeldOutPart) -> bool:
    """Say whether a part is all that happened after some date, so that a user who is not in it took nothing."""
    if dataset.is_of_sessions:  # of which none comes back
        return False
    times, end = dataset.events.select(part).times, dataset.graph.histories.end
    return times is not None and end is not None and end >= FIRST_REAL_TIME and bool((times > end).all())
