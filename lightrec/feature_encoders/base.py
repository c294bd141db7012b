"""The feature encoder interface."""

from abc import abstractmethod
from typing import Any

import torch
from torch import Tensor, nn

from lightrec.embeddings import Embeddings
from lightrec.errors import require
from lightrec.ops import SparseMatrix
from lightrec.plugin import Plugin
from lightrec.ranking.fold_in import LinearMap


class FeatureEncoder(Plugin):
    """Adds a vector of each user's and item's features to that id's row of the encoder's table. Write `build`."""

    kind = "feature_encoder"
    _owners: list[Any]

    def __init__(self, id_dropout: float = 0.3) -> None:
        """
        Args:
            id_dropout: The share of the ids' rows that a step leaves out, so that features learn to stand alone
                (Volkovs et al., 2017). With 1, an id that has features has no row of its own.
        """
        super().__init__()
        require(0 <= id_dropout <= 1, f"id_dropout must be from 0 to 1, not {id_dropout}.")
        self.id_dropout, self.sides = id_dropout, nn.ModuleDict()

    @abstractmethod
    def build(self, num_features: int, dim: int) -> nn.Module:
        """Return a module from a `SparseMatrix` (n, num_features) to vectors (n, dim). Users and items each get one."""

    def attach(self, encoder: Plugin) -> None:
        """Find the table of this encoder, and build a module for each side that has features."""
        owners: list[Any] = [
            inner
            for inner in encoder.modules()
            if any(name == "table" and weight.requires_grad for name, weight in inner.named_parameters(recurse=False))
        ]
        require(owners, f"{type(encoder).__name__} learns no table, so it takes no feature encoder.")
        self._owners = owners[:1]  # in a list, or its weights would count as this module's
        features = {side: getattr(self.graph, f"{side}_features") for side in self._sizes()}
        require(
            any(of is not None for of in features.values()),
            f"{type(self).__name__} needs features. Add --data.items_path.",
        )
        for side, matrix in features.items():
            if matrix is not None and side not in self.sides:
                self.sides[side] = self.build(matrix.shape[1], self._owners[0].table.shape[1])

    def feed(self) -> None:
        """Make the encoder's `table` the sum until the next call. Its parameter keeps that name in a checkpoint."""
        owner, sizes = self._owners[0], self._sizes()
        vars(owner).pop("table", None)
        vars(owner)["table"] = torch.cat(list(map(self._inputs, sizes, owner.table.split(list(sizes.values())))))

    def _inputs(self, side: str, rows: Tensor) -> Tensor:
        if side not in self.sides:
            return rows
        features, is_trained = getattr(self.graph, f"{side}_features"), getattr(self.graph, f"{side}_degrees") > 0
        uses_features, keeps_row = features.row_lengths() > 0, is_trained & (self.id_dropout < 1)
        if self.training:  # an untrained item is only ever a negative, which its features must not be blamed for
            uses_features, keeps_row = uses_features & is_trained, torch.rand_like(rows[:, 0]) >= self.id_dropout
        return rows * (keeps_row | ~uses_features)[:, None] + self.sides[side](features) * uses_features[:, None]

    def with_new_items(self, embeddings: Embeddings, extra: SparseMatrix | None) -> Embeddings:
        """Give new items their vectors by a regression on the others, since a graph leaves them on another scale."""
        features = self.graph.item_features
        if features is None:
            return embeddings
        is_described, is_trained = features.row_lengths() > 0, self.graph.item_degrees > 0
        if extra is None and not (is_described & ~is_trained).any():
            return embeddings
        inputs, items = self.sides["item"](features), embeddings.items()
        to_output = LinearMap.fitted(inputs[is_described & is_trained], items[is_described & is_trained])
        items = to_output(inputs).to(items).where((is_described & ~is_trained)[:, None], items)
        further = [] if extra is None else [to_output(self.sides["item"](extra)).to(items)]
        return Embeddings(torch.cat([embeddings.users(), items, *further]), embeddings.num_users)

    def _sizes(self) -> dict[str, int]:
        """Return the table's number of rows for each side. A sequence encoder's has no users."""
        users = len(self._owners[0].table) - self.graph.num_items
        return ({"user": users} if users else {}) | {"item": self.graph.num_items}
