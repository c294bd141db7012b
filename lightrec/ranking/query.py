"""What a ranker is asked."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import torch
from torch import Tensor

from lightrec.data.dataset import Dataset
from lightrec.data.events import HeldOutPart
from lightrec.data.graph import Graph
from lightrec.data.histories import Histories
from lightrec.data.trends import recency_matrix
from lightrec.ops import SparseMatrix
from lightrec.ranking.constraints import Constraints
from lightrec.support.processes import divided

# Small enough for a CPU's cache; a GPU wants more at once.
_SCORES_PER_CHUNK = {"cpu": 5 * 2**20}
_SCORES_PER_CHUNK_ELSEWHERE = 2**27


@dataclass(frozen=True, eq=False)
class Query:
    """Who gets lists, with which events, and when. Validation, the test and serving differ only in their queries.

    Attributes:
        graph: The training graph, whose rows the query uses.
        users: Each user's row, or -1 for one who is to be known by the history alone, (m).
        histories: What each user has had. For one who has had nothing, the auxiliary events stand in.
        known: Everyone's events that may be seen by now, for signals such as an item's trend.
        time: When the lists are for, in microseconds since 1970, or None if the log has no times.
        constraints: What may be listed. A ranker need not heed them, since they are applied to its scores.
        is_validation: Whether the lists will be scored on the validation edges, which a reranker has learnt from.
        with_untrained: The histories with the items that have no training edges, where features can make use of them.
        attributes: The users' features, (m, features), if they help those without a history.
        activity: Each user's events of all types, if the log has types. `events` gives them for any log.
        basket: The order that each user is filling now. Its items are in the histories too.
    """

    graph: Graph
    users: Tensor
    histories: Histories
    known: Histories
    time: int | None = None
    constraints: Constraints = Constraints()  # noqa: RUF009, since it is frozen
    is_validation: bool = False
    with_untrained: Histories | None = None
    attributes: SparseMatrix | None = None
    activity: Histories | None = None
    basket: Histories | None = None

    @classmethod
    def of_dataset(cls, dataset: Dataset, part: HeldOutPart | None, with_attributes: bool = False) -> Query:
        """Return the query for all users as a held-out part begins, or else after the whole log."""
        graph = dataset.graph
        known, usable, hidden = (
            of(part).to(graph.edges.device) for of in (dataset.known_before, dataset.usable_before, dataset.hidden_for)
        )
        rows = torch.arange(graph.num_users, device=graph.edges.device).where(graph.user_degrees > 0, -1)
        query = cls(
            graph,
            rows,
            usable,
            known,
            known.end,
            Constraints(hidden),
            is_validation=part == "validation",
            with_untrained=None if graph.item_features is None else dataset.histories_before(part).to(rows.device),
            attributes=graph.user_features if with_attributes else None,
        )
        activity = dataset.activity_before(part)
        return query if activity is None else query.with_activity(activity.to(graph.edges.device))

    @classmethod
    def of_graph(cls, graph: Graph) -> Query:
        """Return the query for all users, as training saw them."""
        known, rows = graph.histories, torch.arange(graph.num_users, device=graph.edges.device)
        hidden = None if graph.repeats else known
        if graph.types.negative:
            rejected = graph.types.rejected(graph.activity)
            hidden = rejected if hidden is None else hidden.merged(rejected)
        query = cls(graph, rows, known, known, known.end, Constraints(hidden))
        return query.with_activity(graph.activity) if graph.types else query

    @classmethod
    def of_items(cls, graph: Graph, items: Tensor) -> Query:
        """Return the query for new users who have each just had one of these items (m)."""
        known, offsets = graph.histories, torch.arange(len(items) + 1, device=items.device)
        times = None if known.end is None else torch.full_like(items, known.end)
        weights = None if known.weights is None else known.weights.new_full(items.shape, graph.usual_weight)
        place, _ = graph.types.role_of(None)
        types = None if place is None else torch.full_like(items, place, dtype=torch.uint8)
        histories = Histories(offsets, items, times, weights, types)
        return cls(graph, torch.full_like(items, -1), histories, known, known.end)

    def __len__(self) -> int:
        return len(self.users)

    def __getitem__(self, places: Tensor) -> Query:
        """Return the query for the users at these positions (n). Position -1 is a user of whom nothing is known."""
        users, histories, of = self.users[places].where(places >= 0, -1), self.histories[places], self.constraints
        hidden = histories if of.hidden is self.histories else None if of.hidden is None else of.hidden[places]
        return replace(
            self,
            users=users,
            histories=histories,
            constraints=of.replace(hidden=hidden, only=None if of.only is None else of.only[places]),
            with_untrained=None if self.with_untrained is None else self.with_untrained[places],
            attributes=self.attributes and self.attributes.take_rows(places),
            activity=None if self.activity is None else self.activity[places],
            basket=None if self.basket is None else self.basket[places],
        )

    def with_activity(self, activity: Histories) -> Query:
        """Return the query with its users' events of all types, which also stand in for an empty history."""
        types, had = self.graph.types, self.had
        is_empty = had.lengths == 0
        stand_ins = activity.filter(is_empty[activity.users] & types.marks(activity, *types.auxiliary))
        if had.weights is not None:
            stand_ins = replace(stand_ins, weights=had.weights.new_full(stand_ins.items.shape, self.graph.usual_weight))
        histories = had.merged(stand_ins) if len(stand_ins.items) else had
        time = self.time if activity.end is None else max(self.time or activity.end, activity.end)
        return replace(self, users=self.users.where(~is_empty, -1), histories=histories, time=time, activity=activity)

    def keeping(self, is_kept: Callable[[Histories], Tensor]) -> Query:
        """Return the query with those of its users' events alone that a function marks."""

        def kept(events: Histories) -> Histories:
            return events.filter(is_kept(events))

        untrained = None if self.with_untrained is None else kept(self.with_untrained)
        basket = None if self.basket is None else kept(self.basket)
        query = replace(self, histories=kept(self.histories), with_untrained=untrained, basket=basket)
        return query if self.activity is None else query.with_activity(kept(self.activity))

    @property
    def events(self) -> Histories:
        """Each user's events of all types. `graph.types.of(events, name)` picks those of one."""
        return self.histories if self.activity is None else self.activity

    @property
    def had(self) -> Histories:
        """The histories without any auxiliary events that stand in for them."""
        types = self.graph.types
        return self.histories if self.activity is None else types.of(self.histories, *types.targets)

    def constrained(self, **changes: Any) -> Query:
        """Return the query with these fields of its constraints replaced."""
        return replace(self, constraints=self.constraints.replace(**changes))

    @cached_property
    def matrix(self) -> SparseMatrix:
        """The histories without their order or repeats, (m, items): binary, unless the graph has a `half_life`."""
        if self.graph.half_life is not None:
            return recency_matrix(self.histories, self.graph.num_items, self.time, self.graph.half_life)
        return self.histories.matrix(self.graph.num_items)


def by_chunks(work: Callable[[Query], Sequence[Tensor]], query: Query, size: int | None = None) -> list[Tensor]:
    """Do some work for as many users at a time as should be scored at once, and join each of its results (m, ...)."""
    size = size or chunk_size(query.graph, query.constraints.extra_items)
    if len(query) <= size:
        return list(work(query))
    chunks = torch.arange(len(query), device=query.users.device).split(size)
    return list(map(torch.cat, zip(*divided(lambda places: tuple(work(query[places])), chunks), strict=True)))


def chunk_size(graph: Graph, extra_items: int = 0) -> int:
    """Return how many users to score at once. With fewer than 32, the time would go on reading the items."""
    budget = _SCORES_PER_CHUNK.get(graph.edges.device.type, _SCORES_PER_CHUNK_ELSEWHERE)
    return max(budget // (graph.num_items + extra_items) // 16 * 16, 32)
