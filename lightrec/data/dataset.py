"""A split log, in rows instead of ids."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Literal

import torch
from torch import Tensor

from lightrec.data.graph import Graph
from lightrec.data.ids import Ids
from lightrec.ops import SparseMatrix

Part = Literal["train", "validation", "test"]
HeldOutPart = Literal["validation", "test"]
PARTS: tuple[Part, ...] = ("train", "validation", "test")
HELD_OUT: tuple[HeldOutPart, ...] = ("validation", "test")


@dataclass(eq=False)
class Dataset:
    """Ids and the three disjoint parts of a log.

    Attributes:
        users: The users' raw ids.
        items: The items' raw ids.
        edges: Each part's user rows and item rows, (2, edges), sorted by user and then by item.
        test_is_given: Whether the test edges came from a file of their own, which is no part of the log.
        weights: The weight of each part's edges, if the log has a weight column.
        layout: The `data` settings that say how to read another log of this kind.
        too_light: The pairs that `min_weight` dropped, (2, n). They are seen, but not learnt from.
    """

    users: Ids
    items: Ids
    edges: dict[Part, Tensor]
    test_is_given: bool
    weights: dict[Part, Tensor]
    layout: dict[str, Any]
    too_light: Tensor

    @cached_property
    def graph(self) -> Graph:
        return Graph(self.edges["train"], self.users, self.items)

    def matrix(self, *parts: Part) -> SparseMatrix:
        """The edges of these parts, as a users-by-items matrix."""
        users, items = torch.cat([self.edges[part] for part in parts], dim=1)
        return SparseMatrix.from_entries(users, items, (len(self.users), len(self.items)))

    def seen_before(self, part: HeldOutPart) -> SparseMatrix:
        """The edges to hide when ranking for a held-out part."""
        return self.matrix(*PARTS[: PARTS.index(part)])

    def logged(self) -> SparseMatrix:
        """The edges to hide when recommending: all that the log held."""
        parts = PARTS[:-1] if self.test_is_given else PARTS
        users, items = torch.cat([self.too_light, *(self.edges[part] for part in parts)], dim=1)
        return SparseMatrix.from_pairs(users, items, (len(self.users), len(self.items)))

    def whole(self) -> Dataset:
        """The same, with all that the log held as training edges."""
        parts = HELD_OUT[:1] if self.test_is_given else HELD_OUT
        return self.with_training({part: torch.ones(self.edges[part].shape[1], dtype=torch.bool) for part in parts})

    def with_training(self, moved: dict[HeldOutPart, Tensor]) -> Dataset:
        """The same, with the held-out edges that these masks mark moved into training."""

        def move(parts: dict[Part, Tensor]) -> dict[Part, Tensor]:
            train = torch.cat([parts["train"], *(parts[part][..., mask] for part, mask in moved.items())], dim=-1)
            return {**parts, "train": train, **{part: parts[part][..., ~mask] for part, mask in moved.items()}}

        edges, weights = move(self.edges), move(self.weights) if self.weights else {}
        order = (edges["train"][0] * len(self.items) + edges["train"][1]).argsort()
        for parts in filter(None, (edges, weights)):
            parts["train"] = parts["train"][..., order]
        return replace(self, edges=edges, weights=weights)

    def counts(self) -> dict[str, int]:
        return {
            "users": len(self.users),
            "items": len(self.items),
            **{part: self.edges[part].shape[1] for part in PARTS},
            "users_without_training": int((self.graph.user_degrees == 0).sum()),
            "items_without_training": int((self.graph.item_degrees == 0).sum()),
        }

    def matches(self, other: Dataset) -> bool:
        """Whether both have the same ids, the same split and the same weights."""
        same_edges = all(torch.equal(self.edges[part], other.edges[part]) for part in PARTS)
        weights = [side.weights.get("train", torch.empty(0)) for side in (self, other)]
        return same_edges and torch.equal(*weights) and self.users == other.users and self.items == other.items

    def to_state(self) -> dict[str, Any]:
        """Tensors and plain values, for a checkpoint."""
        return {
            "users": self.users.to_list(),
            "items": self.items.to_list(),
            "edges": {part: edges.int() for part, edges in self.edges.items()},
            "test_is_given": self.test_is_given,
            "weights": self.weights,
            "layout": self.layout,
            "too_light": self.too_light.int(),
        }

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> Dataset:
        edges = {part: state["edges"][part].long().cpu() for part in PARTS}
        weights = {part: values.cpu() for part, values in state["weights"].items()}
        users, items, too_light = Ids(state["users"]), Ids(state["items"]), state["too_light"].long().cpu()
        return cls(users, items, edges, state["test_is_given"], weights, state["layout"], too_light)
