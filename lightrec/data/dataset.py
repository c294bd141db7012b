"""A split log, in rows instead of ids."""

from __future__ import annotations

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import torch
from torch import Tensor

from lightrec.data.events import PARTS, Events, HeldOutPart, Label, Part
from lightrec.data.features.side import Features
from lightrec.data.graph import Graph
from lightrec.data.histories import Histories
from lightrec.data.ids import Ids
from lightrec.ops import SparseMatrix
from lightrec.ops.membership import EntrySet

# The rules by which a log is filtered, split and scored. docs/data.md lists how they differ.
PROTOCOL = 2
_RULES = ("test_is_given", "layout", "protocol", "repeats", "half_life", "trend_half_life", "attribute_ridge")


@dataclass(eq=False)
class Dataset:
    """A log's ids and events, and the three sets of edges that its split makes of them.

    Attributes:
        users: The users' raw ids.
        items: The items' raw ids.
        edges: Each part's user rows and item rows, (2, edges), sorted by user and then by item.
        test_is_given: Whether the test edges came from a file of their own, which is no part of the log.
        weights: The weight of each part's edges, if the log has a weight column.
        layout: The `data` settings that say how to read another log of this kind.
        too_light: The first release's name for `filtered_out`.
        protocol: The value of `data.protocol` that made the split.
        repeats: Whether having an item again counts. Only then can a pair be in several parts.
        half_life: In days, of an edge's weight in the graph, or None if all weigh 1.
        trend_half_life: In days, of the trend that users without a history get, or None for all-time popularity.
        features: By role, `item` and `user`, for those that had a table.
        attribute_ridge: Of the regression that ranks for a user with features and no history, or None if none helps.
        dropped: The users whom the filters dropped whole, and each one's items, which no list of theirs may hold.
    """

    users: Ids
    items: Ids
    edges: dict[Part, Tensor]
    test_is_given: bool
    weights: dict[Part, Tensor]
    layout: dict[str, Any]
    too_light: Tensor
    protocol: int = field(default=PROTOCOL, kw_only=True)
    repeats: bool = field(default=False, kw_only=True)
    half_life: float | None = field(default=None, kw_only=True)
    trend_half_life: float | None = field(default=None, kw_only=True)
    features: dict[str, Features] = field(default_factory=dict, kw_only=True)
    attribute_ridge: float | None = field(default=None, kw_only=True)
    dropped: tuple[Ids, Histories] | None = field(default=None, kw_only=True)

    @classmethod
    def from_events(cls, users: Ids, items: Ids, events: Events, test_is_given: bool, **rules: Any) -> Dataset:
        edges: dict[Part, Tensor] = {}
        weights: dict[Part, Tensor] = {}
        for part in PARTS:
            pairs, sums = events.edges(part)
            is_edge = slice(None) if rules["repeats"] else _is_new(pairs, list(edges.values()))
            edges[part] = pairs[:, is_edge]
            if sums is not None:
                weights[part] = sums[is_edge]
        dropped, _ = events.edges("filtered")
        dropped = dropped[:, _is_new(dropped, [edges[part] for part in _parts_of_log(test_is_given)])]
        dataset = cls(users, items, edges, test_is_given, weights, too_light=dropped, **rules)
        dataset.events = events
        return dataset

    @cached_property
    def events(self) -> Events:
        """A data set that was given as edges has one event for each."""
        edges: dict[Label, Tensor] = {part: self.edges[part] for part in PARTS}
        return Events.of_edges(len(self.users), {**edges, "filtered": self.filtered_out}, self.weights)

    @cached_property
    def graph(self) -> Graph:
        rules = {name: getattr(self, name) for name in ("repeats", "half_life", "trend_half_life")}
        graph = Graph(self.edges["train"], self.users, self.items, self.events.select("train"), **rules)
        # Copies, since a graph's modules follow it to a device.
        of_log = {role: features.of_log.with_values(features.of_log.values) for role, features in self.features.items()}
        graph.item_features, graph.user_features = of_log.get("item"), of_log.get("user")
        if items := self.features.get("item"):
            graph.new_items = (graph.item_degrees == 0) & (items.of_log.row_lengths() > 0) & ~items.is_rare
        graph.attribute_ridge = self.attribute_ridge
        return graph

    @cached_property
    def logged_histories(self) -> Histories:
        """The events of all the log's edges, held-out ones too."""
        return self.events.select(*self.parts_of_log)

    @property
    def filtered_out(self) -> Tensor:
        """The log's pairs that a filter dropped, (2, n). They count as seen, but are not learnt from."""
        return self.too_light

    @property
    def parts_of_log(self) -> tuple[Part, ...]:
        """All but a given test file."""
        return _parts_of_log(self.test_is_given)

    def matrix(self, *parts: Part) -> SparseMatrix:
        """The edges of these parts, as a users-by-items matrix."""
        users, items = torch.cat([self.edges[part] for part in parts], dim=1)
        return SparseMatrix.from_pairs(users, items, (len(self.users), len(self.items)))

    def seen_before(self, part: HeldOutPart) -> SparseMatrix:
        """The edges to hide when ranking for a held-out part."""
        return self.hidden_for(part).matrix(len(self.items))

    def hidden_for(self, part: HeldOutPart | None) -> Histories:
        """Each user's items that no list may hold: when ranking for a held-out part, or else when recommending."""
        if self.repeats:
            return Histories.of_events(len(self.users), *self.filtered_out[:, : None if part is None else 0])
        if part == "validation":
            return Histories(self.graph.histories.offsets, self.graph.histories.items)
        labels: tuple[Label, ...] = (*self.parts_of_log, "filtered") if part is None else PARTS[: PARTS.index(part)]
        everything = self.events.histories
        return Histories(everything.offsets, everything.items).filter(self.events.are(*labels))

    def known_before(self, part: HeldOutPart | None) -> Histories:
        """The events that a ranker may see: when ranking for a held-out part, or else when recommending."""
        if self.protocol == 1 or part == "validation":
            return self.graph.histories
        return self.logged_histories if part is None else self.events.select("train", "validation")

    def logged(self) -> SparseMatrix:
        """The edges to hide when recommending: all that the log held."""
        return self.hidden_for(None).matrix(len(self.items))

    def whole(self) -> Dataset:
        """The same, with all that the log held as training edges."""
        events, labels = self.events, self.parts_of_log
        if self.protocol == 1:  # which filtered once and for all
            return self._with(events.relabelled(events.are(*labels), "train"))
        in_log = events.are(*labels, "filtered")
        edges, weights = events.edges(*labels, "filtered")
        if weights is not None and (min_weight := self.layout.get("min_weight")) is not None:
            edges = edges[:, weights >= min_weight]
        is_trained = EntrySet(edges).contains(*events.pairs())
        events = events.relabelled(in_log, "filtered").relabelled(in_log & is_trained, "train")
        return self._with(events)

    def with_training(self, moved: Tensor) -> Dataset:
        """The same, with the events that `moved` (events) marks in training."""
        return self._with(self.events.relabelled(moved, "train"))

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
        ours, theirs = (side.weights.get("train", torch.empty(0)).double() for side in (self, other))
        # A sum's last digit depends on the order of its events.
        same_weights = ours.shape == theirs.shape and torch.allclose(ours, theirs, rtol=1e-12, atol=1e-12)
        return (
            same_edges
            and (self.repeats, self.half_life) == (other.repeats, other.half_life)
            and same_weights
            and self.features.keys() == other.features.keys()
            and all(features.matches(other.features[role]) for role, features in self.features.items())
            and self.users == other.users
            and self.items == other.items
        )

    def to_state(self) -> dict[str, Any]:
        """Tensors and plain values, for a checkpoint."""
        return {
            "users": self.users.to_list(),
            "items": self.items.to_list(),
            "events": self.events.to_state(),
            "features": {role: features.to_state() for role, features in self.features.items()},
            "dropped": self.dropped and (self.dropped[0].to_list(), self.dropped[1].offsets, self.dropped[1].items),
            **{name: getattr(self, name) for name in _RULES},
        }

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> Dataset:
        users, items, events = Ids(state["users"]), Ids(state["items"]), Events.from_state(state["events"])
        features = {role: Features.from_state(of) for role, of in state.get("features", {}).items()}
        dropped = (saved := state.get("dropped")) and (
            Ids(saved[0]),
            Histories(*(of.to("cpu", copy=True) for of in saved[1:])),
        )
        rules: dict[str, Any] = {name: state.get(name) for name in _RULES}
        return cls.from_events(users, items, events, **rules, features=features, dropped=dropped)

    def _with(self, events: Events) -> Dataset:
        return self.from_events(
            self.users, self.items, events, **{name: getattr(self, name) for name in (*_RULES, "features", "dropped")}
        )


def _is_new(pairs: Tensor, earlier: list[Tensor]) -> Tensor | slice:
    if not earlier or not pairs.numel():
        return slice(None)
    return ~torch.stack([EntrySet(edges).contains(*pairs) for edges in earlier]).any(0)


def _parts_of_log(test_is_given: bool) -> tuple[Part, ...]:
    return PARTS[:-1] if test_is_given else PARTS
