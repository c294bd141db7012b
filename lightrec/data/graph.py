"""The bipartite graph of training edges, and the events that made it: all that a plugin learns about the data."""

import torch
from torch import Tensor, nn

from lightrec.data.histories import Histories
from lightrec.data.ids import Ids
from lightrec.data.trends import recency_matrix
from lightrec.ops import SparseMatrix


class Graph(nn.Module):
    """Training edges between users and items. As nodes, the users come first and the items follow.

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
        is_rare: Tensor | None = None,
    ) -> None:
        """`is_rare` (items) marks the items that lack training edges only because their few were held out."""
        super().__init__()
        self.users, self.items, self.repeats, self.half_life = users, items, repeats, half_life
        self.num_users, self.num_items = len(users), len(items)
        self.num_nodes, self.num_edges = len(users) + len(items), edges.shape[1]
        self.matrix = SparseMatrix.from_entries(edges[0], edges[1], (len(users), len(items)))
        is_sorted = (edges[0, 1:] >= edges[0, :-1]).all() and (edges[1] == self.matrix.columns).all()
        self.register_buffer("edges", edges.long() if is_sorted else self.matrix.entries(), persistent=False)
        self.register_buffer("user_degrees", self.matrix.row_lengths(), persistent=False)
        self.register_buffer("item_degrees", torch.bincount(edges[1], minlength=len(items)), persistent=False)
        self._histories = histories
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
        return torch.bincount(self.edge_index()[0], self.weighted_matrix().values.float().repeat(2), self.num_nodes)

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
