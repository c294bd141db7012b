"""What an encoder returns."""

import copy
from collections.abc import Iterable, Sequence
from functools import cached_property
from typing import Literal, Self

import torch
import torch.nn.functional as F
from torch import Tensor

from lightrec.errors import require
from lightrec.ops.pairs import pair_products, sum_of_squares

Combination = Literal["mean", "concat", "last"]
_ONLY_OWN_USERS = "This encoder has vectors only for the users of a batch. Look them up by the step's own users."
_ONLY_BY_ROW = "A sequence encoder has a user vector for each row of the batch. Look them up by the step's own users."


def combine(layers: Sequence[Tensor], combination: Combination) -> Tensor:
    """One vector from each layer's (..., d)."""
    if combination == "concat":
        return torch.cat(list(layers), dim=-1)
    if combination == "last":
        return layers[-1]
    return sum(layers[1:], start=layers[0]) / len(layers)


def take(vectors: Tensor, rows: Tensor) -> Tensor:
    """`vectors[rows]` for rows of any shape, with a faster and repeatable backward pass."""
    return vectors.index_select(0, rows.flatten()).unflatten(0, rows.shape)


class Embeddings:
    """A vector for every user and item, looked up by row.

    Args:
        vectors: The users' vectors, then the items', (nodes, d).
        num_users: How many of them are users.
        initial: The learnt table that the vectors were made from, for L2. The default is `vectors`.
        layers: Each layer's (nodes, d) vectors, if the encoder has layers. A generator runs only on demand.
        combination: How the layers make `vectors`.
    """

    def __init__(
        self,
        vectors: Tensor,
        num_users: int,
        *,
        initial: Tensor | None = None,
        layers: Iterable[Tensor] = (),
        combination: Combination = "mean",
    ) -> None:
        self.vectors, self.num_users, self.combination = vectors, num_users, combination
        self.initial = vectors if initial is None else initial
        self._layers = layers

    @classmethod
    def from_layers(
        cls,
        layers: Sequence[Tensor],
        num_users: int,
        *,
        initial: Tensor | None = None,
        combination: Combination = "mean",
    ) -> Self:
        """Combine layers that are already computed. `initial` defaults to the first."""
        initial = layers[0] if initial is None else initial
        return cls(combine(layers, combination), num_users, initial=initial, layers=layers, combination=combination)

    @property
    def dim(self) -> int:
        return self.vectors.shape[1]

    def places(self, nodes: Tensor) -> Tensor:
        """The rows of `vectors` and `initial` that hold these nodes."""
        return nodes

    def nodes(self, rows: Tensor) -> Tensor:
        """Vectors by node number: (...) to (..., d)."""
        return take(self.vectors, self.places(rows))

    def users(self, rows: Tensor | None = None) -> Tensor:
        """The vectors of these users, or of all."""
        return self.vectors[: self.num_users] if rows is None else self.nodes(rows)

    def items(self, rows: Tensor | None = None) -> Tensor:
        """The vectors of these items, or of all."""
        return self.vectors[self.num_users :] if rows is None else self.nodes(rows + self.num_users)

    def products(self, users: Tensor, items: Tensor) -> Tensor:
        """The inner product of each user row (B) with its own item rows (B, n): (B, n)."""
        return pair_products(self.vectors, self.places(users), self.places(items + self.num_users))

    def cosines(self, users: Tensor, items: Tensor) -> Tensor:
        """As `products`, of vectors scaled to length 1."""
        lengths = torch.linalg.vector_norm(self.vectors, dim=1).clamp(min=1e-12)
        of_users, of_items = (take(lengths, self.places(nodes)) for nodes in (users[:, None], items + self.num_users))
        return self.products(users, items) / of_users / of_items

    @cached_property
    def layers(self) -> list["Embeddings"]:
        """Each layer's own embeddings. An encoder without layers has one."""
        with torch.set_grad_enabled(self._has_gradients):  # whoever asks first, gradients must flow
            return [Embeddings(layer, self.num_users) for layer in list(self._layers) or [self.vectors]]

    def combine(self, layers: Sequence[Tensor]) -> Tensor:
        """Combine one vector per layer as the encoder does."""
        return combine(layers, self.combination)

    @property
    def _has_gradients(self) -> bool:
        return self.vectors.requires_grad

    def _of_initial(self) -> "Embeddings":
        """The same lookups, in `initial`."""
        twin = copy.copy(self)
        twin.vectors = self.initial
        return twin

    def _sum_of_squares(self, nodes: Tensor, weights: Tensor | None = None) -> Tensor:
        return sum_of_squares(self.vectors, self.places(nodes), weights)


class BatchEmbeddings(Embeddings):
    """The vectors of all items, and of those users alone who are in a batch.

    Args:
        users: The batch's distinct users, in rising order, (m).
        states: Their vectors, (m, d).
        items: (items, d).
    """

    def __init__(self, users: Tensor, states: Tensor, items: Tensor, num_users: int) -> None:
        self.vectors, self.num_users, self.combination = torch.cat([states, items]), num_users, "last"
        self._users, self._items = users, items

    @property
    def initial(self) -> Tensor:  # type: ignore[override]
        return F.pad(self._items, (0, 0, len(self._users), 0))

    @property
    def layers(self) -> list[Embeddings]:
        return [self]  # not stored: in a cycle, every step's table would wait for the garbage collector

    def places(self, nodes: Tensor) -> Tensor:
        is_user = nodes < self.num_users
        return (nodes + (len(self._users) - self.num_users)).masked_scatter_(is_user, self._rows(nodes[is_user]))

    def users(self, rows: Tensor | None = None) -> Tensor:
        require(rows is not None, _ONLY_OWN_USERS)
        return super().users(rows)

    def items(self, rows: Tensor | None = None) -> Tensor:
        return self.vectors[len(self._users) :] if rows is None else super().items(rows)

    def _rows(self, users: Tensor) -> Tensor:
        rows = torch.searchsorted(self._users, users).clamp_(max=len(self._users) - 1)
        require(torch.equal(self._users[rows], users), _ONLY_OWN_USERS)
        return rows


class SequenceEmbeddings(BatchEmbeddings):
    """A user has another vector in each of a batch's rows, so a lookup must name the rows' users in their order.

    Args:
        users: The user of each row, (B).
        states: That user's vector just before the row's positive, (B, d).
        items: (items, d).
    """

    def _rows(self, users: Tensor) -> Tensor:
        require(torch.equal(users, self._users[: len(users)]), _ONLY_BY_ROW)
        return torch.arange(len(users), device=users.device)
