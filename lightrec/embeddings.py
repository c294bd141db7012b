"""What an encoder returns."""

from collections.abc import Iterable, Sequence
from functools import cached_property
from typing import Literal, Self

import torch
from torch import Tensor

from lightrec.ops.pairs import pair_products

Combination = Literal["mean", "concat", "last"]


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

    def nodes(self, rows: Tensor) -> Tensor:
        """Vectors by node number: (...) to (..., d)."""
        return take(self.vectors, rows)

    def users(self, rows: Tensor | None = None) -> Tensor:
        """The vectors of these users, or of all."""
        return self.vectors[: self.num_users] if rows is None else self.nodes(rows)

    def items(self, rows: Tensor | None = None) -> Tensor:
        """The vectors of these items, or of all."""
        return self.vectors[self.num_users :] if rows is None else self.nodes(rows + self.num_users)

    def products(self, users: Tensor, items: Tensor) -> Tensor:
        """The inner product of each user row (B) with its own item rows (B, n): (B, n)."""
        return pair_products(self.vectors, users, items + self.num_users)

    def cosines(self, users: Tensor, items: Tensor) -> Tensor:
        """As `products`, of vectors scaled to length 1."""
        lengths = torch.linalg.vector_norm(self.vectors, dim=1).clamp(min=1e-12)
        return self.products(users, items) / take(lengths, users[:, None]) / take(lengths, items + self.num_users)

    @cached_property
    def layers(self) -> list["Embeddings"]:
        """Each layer's own embeddings. An encoder without layers has one."""
        with torch.set_grad_enabled(self.vectors.requires_grad):  # whoever asks first, gradients must flow
            return [Embeddings(layer, self.num_users) for layer in list(self._layers) or [self.vectors]]

    def combine(self, layers: Sequence[Tensor]) -> Tensor:
        """Combine one vector per layer as the encoder does."""
        return combine(layers, self.combination)
