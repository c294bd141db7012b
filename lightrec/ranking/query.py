"""What a ranker is asked."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import torch
from torch import Tensor

from lightrec.data.dataset import Dataset
from lightrec.data.events import HeldOutPart
from lightrec.data.graph import Graph
from lightrec.data.histories import Histories
from lightrec.data.trends import recency_matrix
from lightrec.ops import SparseMatrix

# Small enough for a CPU's cache; a GPU wants more at once.
_SCORES_PER_CHUNK = {"cpu": 5 * 2**20}
_SCORES_PER_CHUNK_ELSEWHERE = 2**27


@dataclass(frozen=True, eq=False)
class Query:
    """A request for the lists of m users. Validation, the test, known users and new ones differ only in this.

    Attributes:
        graph: The training graph, whose rows the query uses.
        users: Each user's row, or -1 for one who is to be known by the history alone, (m).
        histories: What is known of each user.
        known: Everyone's events that may be seen by now, for signals such as an item's trend.
        time: When the lists are for, in microseconds since 1970, or None if the log has no times.
        hidden: The items that each user must not get, or None.
        allowed: True for the items that anyone may get, (items), or None for all.
        is_validation: Whether the lists will be scored on the validation edges, which a reranker has learnt from.
        with_untrained: The histories with the items that have no training edges, where features can make use of them.
        attributes: The users' features, (m, features), if they help those without a history.
        extra_items: How many items the ranker scores beyond the graph's.
        caps: Each is every item's groups, (items, n) and filled with -1, and the most of one that a list may hold.
    """

    graph: Graph
    users: Tensor
    histories: Histories
    known: Histories
    time: int | None = None
    hidden: Histories | None = None
    allowed: Tensor | None = None
    is_validation: bool = False
    with_untrained: Histories | None = None
    attributes: SparseMatrix | None = None
    extra_items: int = 0
    caps: tuple[tuple[Tensor, int], ...] = ()

    @classmethod
    def of_dataset(cls, dataset: Dataset, part: HeldOutPart | None, with_attributes: bool = False) -> Query:
        """Return the query for all users as a held-out part begins, or else after the whole log."""
        graph = dataset.graph
        known, hidden = (
            events.to(graph.edges.device) for events in (dataset.known_before(part), dataset.hidden_for(part))
        )
        rows = torch.arange(graph.num_users, device=graph.edges.device).where(graph.user_degrees > 0, -1)
        return cls(
            graph,
            rows,
            usable(known, graph),
            known,
            known.end,
            hidden,
            is_validation=part == "validation",
            with_untrained=None if graph.item_features is None else known,
            attributes=graph.user_features if with_attributes else None,
        )

    @classmethod
    def of_graph(cls, graph: Graph) -> Query:
        """For all users, as training saw them."""
        known, rows = graph.histories, torch.arange(graph.num_users, device=graph.edges.device)
        return cls(graph, rows, known, known, known.end, None if graph.repeats else known)

    @classmethod
    def of_items(cls, graph: Graph, items: Tensor) -> Query:
        """For new users who have each just had one of these items (m)."""
        known, offsets = graph.histories, torch.arange(len(items) + 1, device=items.device)
        times = None if known.end is None else torch.full_like(items, known.end)
        weights = None if known.weights is None else known.weights.new_ones(len(items))
        return cls(graph, torch.full_like(items, -1), Histories(offsets, items, times, weights), known, known.end)

    def __len__(self) -> int:
        return len(self.users)

    def __getitem__(self, places: Tensor) -> Query:
        """The same for some of its users (n). Place -1 stands for one of whom nothing is known."""
        users, histories = self.users[places].where(places >= 0, -1), self.histories[places]
        hidden = histories if self.hidden is self.histories else None if self.hidden is None else self.hidden[places]
        untrained = None if self.with_untrained is None else self.with_untrained[places]
        attributes = self.attributes and self.attributes.take_rows(places)
        return replace(
            self, users=users, histories=histories, hidden=hidden, with_untrained=untrained, attributes=attributes
        )

    @cached_property
    def matrix(self) -> SparseMatrix:
        """The histories without their order or repeats, (m, items): binary, unless the graph has a `half_life`."""
        if self.graph.half_life is not None:
            return recency_matrix(self.histories, self.graph.num_items, self.time, self.graph.half_life)
        return self.histories.matrix(self.graph.num_items)


def usable(histories: Histories, graph: Graph) -> Histories:
    """Without the items that no model knows anything about, unless they may be had again."""
    if graph.repeats or histories is graph.histories:
        return histories
    return histories.filter(graph.item_degrees[histories.items] > 0)


def in_chunks(query: Query) -> Iterator[Query]:
    """As many users at a time as should be scored at once."""
    size = chunk_size(query.graph, query.extra_items)
    if len(query) <= size:
        return iter([query])
    return (query[places] for places in torch.arange(len(query), device=query.users.device).split(size))


def chunk_size(graph: Graph, extra_items: int = 0) -> int:
    budget = _SCORES_PER_CHUNK.get(graph.edges.device.type, _SCORES_PER_CHUNK_ELSEWHERE)
    return max(
        budget // (graph.num_items + extra_items) // 16 * 16, 32
    )  # fewer would spend their time reading the items
