"""What a ranker is asked."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import torch
from torch import Tensor

from lightrec.data.graph import Graph
from lightrec.data.histories import Histories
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
        time: When the lists are for, in microseconds since 1970, or None if the log has no times.
        hidden: The items that each user must not get, or None.
        allowed: True for the items that anyone may get, (items), or None for all.
    """

    graph: Graph
    users: Tensor
    histories: Histories
    time: int | None = None
    hidden: Histories | None = None
    allowed: Tensor | None = None

    @classmethod
    def of_users(
        cls, graph: Graph, users: Tensor, hidden: Histories | None = None, allowed: Tensor | None = None
    ) -> Query:
        """For these users (m), as training saw them. `hidden` covers all the graph's users."""
        histories = graph.histories
        return cls(graph, users, histories[users], histories.end, None if hidden is None else hidden[users], allowed)

    @classmethod
    def of_items(cls, graph: Graph, items: Tensor) -> Query:
        """For new users who have each just had one of these items (m)."""
        known, offsets = graph.histories, torch.arange(len(items) + 1, device=items.device)
        times = None if known.end is None else torch.full_like(items, known.end)
        weights = None if known.weights is None else known.weights.new_ones(len(items))
        return cls(graph, torch.full_like(items, -1), Histories(offsets, items, times, weights), known.end)

    def __len__(self) -> int:
        return len(self.users)

    def __getitem__(self, places: Tensor) -> Query:
        """The same for some of its users."""
        hidden = None if self.hidden is None else self.hidden[places]
        return replace(self, users=self.users[places], histories=self.histories[places], hidden=hidden)

    @cached_property
    def matrix(self) -> SparseMatrix:
        """The histories without their order, repeats or times: a binary (m, items) matrix."""
        return self.histories.matrix(self.graph.num_items)


def in_chunks(query: Query) -> Iterator[Query]:
    """As many users at a time as should be scored at once."""
    size = chunk_size(query.graph)
    if len(query) <= size:
        return iter([query])
    return (query[places] for places in torch.arange(len(query), device=query.users.device).split(size))


def chunk_size(graph: Graph) -> int:
    budget = _SCORES_PER_CHUNK.get(graph.edges.device.type, _SCORES_PER_CHUNK_ELSEWHERE)
    return max(budget // graph.num_items // 16 * 16, 32)  # fewer would spend their time reading the items
