"""The bipartite graph of training edges, and the events that made it: all that a plugin learns about the data."""

from collections.abc import Mapping
from functools import cached_property

import torch
from torch import Tensor, nn

from lightrec.data.histories import Histories
from lightrec.data.ids import Ids
from lightrec.data.trends import recency_matrix
from lightrec.data.types import EventTypes
from lightrec.data.weights import usual_weight
from lightrec.errors import require, suggest
from lightrec.ops import SparseMatrix
from lightrec.ops.sparse import sums_by_key


class Graph(nn.Module):
    """Training edges between users and items, from the target events. As nodes, the users come before the items.

    Attributes:
        users: The users' raw ids.
        items: The items' raw ids.
        edges: User rows and item rows, (2, edges), sorted by user and then by item.
        matrix: The binary users-by-items matrix.
        user_degrees: Training edges per user.
        item_degrees: Training edges per item.
        repeats: Whether having an item again counts, so that lists may hold a user's own items.
        half_life: In days, of an edge's weight in `weighted_matrix`, or None if all weigh 1.
        item_features: (items, features), or None. An item without features has an empty row.
        user_features: The same for the users.
        types: The names of the types of event, with the `targets`, `auxiliary` and `negative` ones. There may be none.
        new_items: True for an item that is to be ranked by its features, since it has no training edges yet, (items).
    """

    edges: Tensor
    user_degrees: Tensor
    item_degrees: Tensor
    new_items: Tensor

    def __init__(
        self,
        edges: Tensor,
        users: Ids,
        items: Ids,
        histories: Histories | None = None,
        *,
        repeats: bool = False,
        half_life: float | None = None,
        item_features: SparseMatrix | None = None,
        user_features: SparseMatrix | None = None,
        types: EventTypes | None = None,
        others: Histories | None = None,
        is_rare: Tensor | None = None,
    ) -> None:
        """
        Args:
            others: The auxiliary and negative training events.
            is_rare: True for the items that lack training edges only because their few were held out, (items).
        """
        super().__init__()
        self.users, self.items, self.repeats, self.half_life = users, items, repeats, half_life
        self.num_users, self.num_items = len(users), len(items)
        self.num_nodes, self.num_edges = len(users) + len(items), edges.shape[1]
        self.matrix = SparseMatrix.from_entries(edges[0], edges[1], (len(users), len(items)))
        is_sorted = (edges[0, 1:] >= edges[0, :-1]).all() and (edges[1] == self.matrix.columns).all()
        self.register_buffer("edges", edges.long() if is_sorted else self.matrix.entries(), persistent=False)
        self.register_buffer("user_degrees", self.matrix.row_lengths(), persistent=False)
        self.register_buffer("item_degrees", torch.bincount(edges[1], minlength=len(items)), persistent=False)
        self._histories, self.types = histories, types or EventTypes()
        self._activity = None if others is None else others.merged(self.histories)
        self.item_features, self.user_features = item_features, user_features
        is_new = (self.item_degrees == 0) & (False if item_features is None else item_features.row_lengths() > 0)
        self.register_buffer("new_items", is_new if is_rare is None else is_new & ~is_rare, persistent=False)

    @property
    def histories(self) -> Histories:
        """Each user's training events in order, with their times. A graph made of edges alone has one for each."""
        if self._histories is None:
            self._histories = Histories(self.matrix.offsets.long(), self.edges[1])
        if self._histories.items.device != self.edges.device:
            self._histories = self._histories.to(self.edges.device)
        return self._histories

    @property
    def activity(self) -> Histories:
        """Each user's training events of all types, in order. `histories` has the target events alone."""
        if self._activity is not None and self._activity.items.device != self.edges.device:
            self._activity = self._activity.to(self.edges.device)
        return self.histories if self._activity is None else self._activity

    @cached_property
    def usual_weight(self) -> float:
        """The median of the edges' weights, which an event without a weight is taken to have."""
        return float(usual_weight(self.histories, self.num_items) or 1)

    def of_type(self, *names: str) -> "Graph":
        """Return the graph of the training events of these types, with the same users and items."""
        for name in names:
            require(name in self.types, f"The log has no type {name!r}. {suggest(name, self.types)}")
        events = self.types.of(self.activity, *names)
        edges = events.matrix(self.num_items).entries()
        return Graph(edges, self.users, self.items, events, repeats=self.repeats, half_life=self.half_life)

    def touched(self) -> SparseMatrix:
        """Return who has had, viewed or carted what: the pairs that must not be drawn as negatives."""
        if not self.types.auxiliary:
            return self.matrix
        events = self.types.of(self.activity, *self.types.targets, *self.types.auxiliary)
        has_all = events.matrix(self.num_items).row_lengths() == self.num_items  # such a user still needs negatives
        return events.filter(~has_all[events.users] | self.types.marks(events, *self.types.targets)).matrix(
            self.num_items
        )

    def typed_adjacency(self, weights: Mapping[str, float] | None = None) -> SparseMatrix:
        """Return the weighted sum of the types' own `normalized_adjacency`, or else the mean of all but negatives."""
        require(self.types.auxiliary, "A typed graph needs a log with several types of event, such as views.")
        names = (*self.types.auxiliary, *self.types.targets)
        weights = weights or dict.fromkeys(names, 1 / len(names))
        require(min(weights.values()) >= 0 < sum(weights.values()), "The types' weights must be 0 or more, not all 0.")
        matrices = {name: self.of_type(str(name).lower()).normalized_matrix() for name in weights}
        values = torch.cat([of.values * weights[name] for name, of in matrices.items()])
        users, items = torch.cat([of.entries() for of in matrices.values()], dim=1)
        return SparseMatrix.from_repeats(users, items, self.matrix.shape, values).bipartite()

    def edge_index(self) -> Tensor:
        """Return each edge in both directions, between node numbers, as PyG takes them: (2, 2 * edges)."""
        forward = torch.stack([self.edges[0], self.edges[1] + self.num_users])
        return torch.cat([forward, forward.flip(0)], dim=1)

    def weighted_matrix(self) -> SparseMatrix:
        """Return `matrix`, with older edges weighing less if there is a `half_life`."""
        if self.half_life is None:
            return self.matrix
        recency = recency_matrix(self.histories, self.num_items, self.histories.end, self.half_life)
        return self.matrix.with_values(recency.values.to(self.matrix.values.dtype))

    def weighted_degrees(self) -> Tensor:
        """Return the sum of each node's entries in `weighted_matrix`: (nodes)."""
        if self.half_life is None:
            return torch.cat([self.user_degrees, self.item_degrees])
        return sums_by_key(self.edge_index()[0], self.weighted_matrix().values.float().repeat(2), self.num_nodes)

    def normalized_matrix(self) -> SparseMatrix:
        """Return `weighted_matrix`, each entry divided by the roots of its user's and its item's weighted degrees."""
        (users, items), degrees = self.edges, self.weighted_degrees().float()
        scales = degrees[users].mul_(degrees[self.num_users :][items]).rsqrt_().mul_(self.weighted_matrix().values)
        return self.matrix.with_values(scales.to(self.matrix.values.dtype))

    def normalized_adjacency(self) -> SparseMatrix:
        """D^-1/2 A D^-1/2, a symmetric (nodes, nodes) matrix."""
        (users, items), scales = self.edges, self.weighted_degrees().float().rsqrt()
        values = scales[users].mul_(scales[self.num_users :][items]).mul_(self.weighted_matrix().values)
        return self.matrix.with_values(values).bipartite()
