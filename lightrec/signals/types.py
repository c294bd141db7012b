"""Signals from the types of events. On a log without types, they give no value."""

from typing import Any

import torch
from torch import Tensor, nn

from lightrec.data.graph import Graph
from lightrec.data.trends import DAY
from lightrec.ops.membership import EntrySet
from lightrec.ranking.query import Query
from lightrec.ranking.walks import walks_by_step
from lightrec.signals.base import Signal

_PRIOR = 10  # as many users who did not convert, so that a rare item's rate is low


class Touches(Signal):
    """By type: how often and how lately the user touched the item, and the user's number of such events."""

    def forward(self, query: Query, candidates: Tensor) -> Tensor:
        types, size, columns = query.graph.types, query.graph.num_items, []
        for name in (*types.auxiliary, *types.negative):
            events = types.of(query.events, name)
            values = [(torch.ones_like(events.items).float(), "sum")]
            if events.times is not None and query.time is not None:  # without times, a row's place means nothing
                gaps = (events.steps_back.float(), 24 * (query.time - events.times).clamp(min=0) / DAY)
                values += [(1 / (gap + 2).log(), "amax") for gap in gaps]
            for of_events, reduce in values:
                by_item = of_events.new_zeros(len(query) * size)
                by_item.scatter_reduce_(0, events.users * size + events.items, of_events, reduce)
                columns.append(by_item.view(-1, size).gather(1, candidates).log1p())
            columns.append(events.lengths.log1p()[:, None].expand_as(candidates))
        return torch.stack(columns, dim=2) if columns else candidates.new_empty(*candidates.shape, 0)


class Conversion(Signal):
    """By type: the item's number of users, and the share of them who also had a target event of it."""

    rates: Tensor

    def setup(self, graph: Graph) -> None:
        super().setup(graph)
        had, columns = EntrySet(graph.edges), [graph.item_degrees.new_empty(graph.num_items, 0).float()]
        for own in map(graph.of_type, (*graph.types.auxiliary, *graph.types.negative)):
            converted = own.edges[1, had.contains(*own.edges)].bincount(minlength=graph.num_items)
            columns.append(torch.stack([own.item_degrees.log1p(), converted / (own.item_degrees + _PRIOR)], dim=1))
        self.register_buffer("rates", torch.cat(columns, dim=1), persistent=False)

    def forward(self, query: Query, candidates: Tensor) -> Tensor:
        return self.rates[candidates]


class Walks(Signal):
    """Three-step walks from the user's events of each type, through like users, to their items of each type."""

    def setup(self, graph: Graph) -> None:
        super().setup(graph)
        self.walks: Any = nn.ModuleList(walks_by_step(graph) if graph.types else ())

    def forward(self, query: Query, candidates: Tensor) -> Tensor:
        columns = []
        for first in self.walks:
            users = first.to_users.multiply(first.normalized(first.items_of(query)))
            # The known user's own node would only lead back to that user's events, which a history's would not.
            known = (query.users >= 0).nonzero()[:, 0]
            users[query.users[known], known] = 0
            for last in dict.fromkeys([first, *self.walks[-2:]]):
                scores = last.to_items.multiply(users).T.gather(1, candidates)
                columns += [(1e3 * scores).log1p(), scores / scores.amax(1, keepdim=True).clamp(min=1e-12)]
        return torch.stack(columns, dim=2) if columns else candidates.new_empty(*candidates.shape, 0)
