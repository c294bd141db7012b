"""A split log, in rows instead of ids."""

from __future__ import annotations

from dataclasses import dataclass, field, fields, replace
from functools import cached_property
from typing import Any

import torch
from torch import Tensor

from lightrec.data.events import PARTS, Events, HeldOutPart, Part
from lightrec.data.features.side import Features
from lightrec.data.graph import Graph
from lightrec.data.histories import Histories
from lightrec.data.ids import Ids
from lightrec.data.sessions import so_far, with_last_events_held_out
from lightrec.data.types import EventTypes
from lightrec.ops import SparseMatrix
from lightrec.ops.membership import EntrySet, are_among

# The version of the rules by which a log is filtered, split and scored. Only stored runs have an earlier one.
PROTOCOL = 3
_RULES = ("test_is_given", "layout", "protocol", "repeats", "half_life")


@dataclass(frozen=True, eq=False)
class Dataset:
    """A log's ids and events, and the three sets of edges that its split makes of them. It holds nothing fitted.

    Attributes:
        users: The users' raw ids.
        items: The items' raw ids.
        events: Every target event, labelled with its part.
        test_is_given: Whether the test edges came from a file of their own, which is no part of the log.
        layout: The `data` settings that say how to read another log of this kind.
        protocol: The version of the rules that made the split.
        repeats: Whether having an item again counts. Only then can a pair be in several parts.
        half_life: The days in which an edge's weight in the graph halves, or None if all weigh 1.
        features: The features of each role, `item` and `user`, that had a table.
        dropped: The users whom the filters dropped whole, and each one's items, which no list of theirs may hold.
        types: The types of event, if the log has several.
        others: The auxiliary and negative events, each labelled with the part in whose period it became known.
        amounts: The log's rows, with their quantities as weights, by which an update tells a partial return.
    """

    users: Ids
    items: Ids
    events: Events
    test_is_given: bool
    layout: dict[str, Any]
    protocol: int = PROTOCOL
    repeats: bool = False
    half_life: float | None = None
    features: dict[str, Features] = field(default_factory=dict)
    dropped: tuple[Ids, Histories] | None = None
    types: EventTypes = field(default_factory=EventTypes)
    others: Events | None = None
    amounts: Events | None = None

    @property
    def edges(self) -> dict[Part, Tensor]:
        """Each part's user rows and item rows, (2, edges), sorted by user and then by item."""
        return self._edges_and_weights[0]

    @property
    def weights(self) -> dict[Part, Tensor]:
        """The weight of each part's edges, if the log has a weight column."""
        return self._edges_and_weights[1]

    @property
    def is_of_sessions(self) -> bool:
        """Whether the held-out users are new sessions, of which the last event is to be found from the others."""
        return self.layout.get("split") == "sessions"

    @cached_property
    def scored_events(self) -> Events:
        """The events, of which those alone are held out that lists are to find."""
        return with_last_events_held_out(self.events, self.repeats) if self.is_of_sessions else self.events

    @cached_property
    def _edges_and_weights(self) -> tuple[dict[Part, Tensor], dict[Part, Tensor]]:
        edges: dict[Part, Tensor] = {}
        weights: dict[Part, Tensor] = {}
        for part in PARTS:
            pairs, sums = self.scored_events.edges(part)
            is_edge = slice(None) if self.repeats else _is_new(pairs, list(edges.values()))
            edges[part] = pairs[:, is_edge]
            if sums is not None:
                weights[part] = sums[is_edge]
        return edges, weights

    @cached_property
    def graph(self) -> Graph:
        """The graph of the training edges."""
        # Copies, since a graph's modules follow it to a device.
        of_log = {role: features.of_log.with_values(features.of_log.values) for role, features in self.features.items()}
        return Graph(
            self.edges["train"],
            self.users,
            self.items,
            self.events.select("train"),
            repeats=self.repeats,
            half_life=self.half_life,
            item_features=of_log.get("item"),
            user_features=of_log.get("user"),
            types=self.types,
            others=None if self.others is None else self.others.select("train"),
            is_rare=self.features["item"].is_rare if "item" in self.features else None,
        )

    @cached_property
    def logged_histories(self) -> Histories:
        """The events of all the log's edges, held-out ones too."""
        return self.events.select(*self.parts_of_log)

    @cached_property
    def filtered_out(self) -> Tensor:
        """The log's pairs that a filter dropped, (2, n). They count as seen, but are not learnt from."""
        pairs, _ = self.events.edges("filtered")
        return pairs[:, _is_new(pairs, [self.edges[part] for part in self.parts_of_log])]

    @property
    def parts_of_log(self) -> tuple[Part, ...]:
        """The parts that came from the log, which are all but a given test file."""
        return PARTS[:-1] if self.test_is_given else PARTS

    def matrix(self, *parts: Part) -> SparseMatrix:
        """Return the edges of these parts, as a users-by-items matrix."""
        users, items = torch.cat([self.edges[part] for part in parts], dim=1)
        return SparseMatrix.from_pairs(users, items, (len(self.users), len(self.items)))

    def activity_before(self, part: HeldOutPart | None) -> Histories | None:
        """Return the events of all types that a ranker may see, or None if the log has no types."""
        if self.others is None:
            return None
        if part == "validation" and not self.is_of_sessions:
            return self.graph.activity
        others = self.others.select(*PARTS[: PARTS.index(part) if part else None])
        others = others.merged(self._sessions(part)[1]) if part and self.is_of_sessions else others
        return others.merged(self.histories_before(part).to(torch.device("cpu")))

    def histories_before(self, part: HeldOutPart | None) -> Histories:
        """Return the users' own events that a ranker may see: all that are known, and the part's sessions so far."""
        known = self.known_before(part)
        return known.merged(self._sessions(part)[0].to(known.items.device)) if part and self.is_of_sessions else known

    def usable_before(self, part: HeldOutPart | None) -> Histories:
        """Return those of `histories_before` that are `usable`. All rankers share the one copy."""
        if part not in self._usable:
            self._usable[part] = self.usable(self.histories_before(part))
        return self._usable[part]

    def usable(self, histories: Histories) -> Histories:
        """Return the histories without the items that have no training edges, unless items may be had again."""
        if self.repeats or histories is self.graph.histories:
            return histories
        has_edges = (self.graph.item_degrees > 0).to(histories.items.device)
        return histories.filter(has_edges.index_select(0, histories.items))

    @cached_property
    def _usable(self) -> dict[HeldOutPart | None, Histories]:
        return {}

    def _sessions(self, part: HeldOutPart) -> tuple[Histories, Histories]:
        return so_far(self.events, self.others, part, self.known_before(part).end)

    def hidden_for(self, part: HeldOutPart | None) -> Histories:
        """Return each user's items that no list may hold, for a held-out part or else when recommending."""
        if not self.types.negative or (activity := self.activity_before(part)) is None:
            return self._had_before(part)
        return self._had_before(part).merged(self.types.rejected(activity.to(torch.device("cpu"))))

    def _had_before(self, part: HeldOutPart | None) -> Histories:
        if self.repeats:
            return Histories.of_events(len(self.users), *self.filtered_out[:, : None if part is None else 0])
        if part and self.is_of_sessions:
            return self.histories_before(part).to(torch.device("cpu"))
        if part == "validation":
            return Histories(self.graph.histories.offsets.cpu(), self.graph.histories.items.cpu())
        had = self.events.select(*self.parts_of_log, "filtered") if part is None else self._before_test
        return Histories(had.offsets, had.items)

    def known_before(self, part: HeldOutPart | None) -> Histories:
        """Return the events that a ranker may see, for a held-out part or else when recommending."""
        if self.protocol == 1 or part == "validation":
            return self.graph.histories
        return self.logged_histories if part is None else self._before_test

    @cached_property
    def _before_test(self) -> Histories:
        return self.events.select("train", "validation")

    def scored_users(self, part: HeldOutPart) -> Tensor:
        """Return the rows of the users on whose held-out edges the metrics are taken."""
        users = self.edges[part][0].unique_consecutive()
        if self.layout.get("scores_new_users", True):
            return users
        known = self.activity_before(part) or self.histories_before(part)
        return users[known.lengths.cpu()[users] > 0]

    def logged(self) -> SparseMatrix:
        """Return the edges to hide when recommending, which are all that the log held."""
        return self.hidden_for(None).matrix(len(self.items))

    def whole(self) -> Dataset:
        """Return the data set in which all that the log held is training edges."""
        events, labels = self.events, self.parts_of_log
        if self.protocol == 1:  # which filtered once and for all
            return replace(self, events=events.relabelled(events.are(*labels), "train"))
        is_trained = (in_log := events.are(*labels, "filtered")).clone()
        if events.histories.weights is not None and (min_weight := self.layout.get("min_weight")) is not None:
            edges, weights = events.edges(*labels, "filtered")
            is_trained = EntrySet(edges[:, weights >= min_weight]).contains(*events.pairs())
        if self.types.rejections and (activity := self.activity_before(None)) is not None:
            returned = self.types.rejected(activity, withdrawn=False)  # perhaps in a later part than it was bought
            is_trained &= ~EntrySet(torch.stack([returned.users, returned.items])).contains(*events.pairs())
        events = events.relabelled(in_log, "filtered").relabelled(in_log & is_trained, "train")
        others = self.others and self.others.relabelled(self.others.are(*PARTS), "train")
        return replace(self, events=events, others=others)

    def with_training(self, moved: Tensor) -> Dataset:
        """Return the data set in which the events that `moved` (events) marks are training events too."""
        return replace(self, events=self.events.relabelled(moved, "train"))

    def release(self) -> None:
        """Free what has been derived from the events. A graph that others still hold is left empty."""
        derived = {name: vars(self).pop(name) for name in vars(self).keys() - {of.name for of in fields(self)}}
        if graph := derived.get("graph"):
            graph.to("meta")
            _ = graph.histories, graph.activity  # which follow it

    def counts(self) -> dict[str, int]:
        """Count the users, the items and each part's edges."""
        return {
            "users": len(self.users),
            "items": len(self.items),
            **{part: self.edges[part].shape[1] for part in PARTS},
            "users_without_training": int((self.graph.user_degrees == 0).sum()),
            "items_without_training": int((self.graph.item_degrees == 0).sum()),
        }

    def counts_by_type(self) -> dict[str, dict[str, Any]]:
        """Return each type's role and its number of events in each part."""
        stores = [self.events, *filter(None, [self.others])]
        return {
            name: {"role": role}
            | {
                part: sum(int((self.types.marks(of.histories, name) & of.are(part)).sum()) for of in stores)
                for part in PARTS
            }
            for name, role in self.types.roles.items()
            if role != "ignored"
        }

    def matches(self, other: Dataset) -> bool:
        """Say whether two data sets have the same ids, split, weights and features."""
        same_edges = all(torch.equal(self.edges[part], other.edges[part]) for part in PARTS)
        ours, theirs = (side.weights.get("train", torch.empty(0)).double() for side in (self, other))
        # A sum's last digit depends on the order of its events.
        same_weights = ours.shape == theirs.shape and torch.allclose(ours, theirs, rtol=1e-12, atol=1e-12)
        return (
            same_edges
            and (self.repeats, self.half_life) == (other.repeats, other.half_life)
            and same_weights
            and self.types.roles == other.types.roles
            and (self.others is None or torch.equal(self.graph.activity.items.cpu(), other.graph.activity.items.cpu()))
            and self.features.keys() == other.features.keys()
            and all(features.matches(other.features[role]) for role, features in self.features.items())
            and self.users == other.users
            and self.items == other.items
        )

    def to_state(self) -> dict[str, Any]:
        """Return the data set as tensors and plain values, for a checkpoint."""
        return {
            "users": self.users.to_list(),
            "items": self.items.to_list(),
            "events": self.events.to_state(),
            "types": self.types.roles,
            "others": self.others and self.others.to_state(),
            "amounts": self.amounts and self.amounts.to_state(),
            "features": {role: features.to_state() for role, features in self.features.items()},
            "dropped": self.dropped and (self.dropped[0].to_list(), self.dropped[1].offsets, self.dropped[1].items),
            **{name: getattr(self, name) for name in _RULES},
        }

    @classmethod
    def from_state(cls, state: dict[str, Any], copy: bool = True) -> Dataset:
        users, items, events = Ids(state["users"]), Ids(state["items"]), Events.from_state(state["events"], copy)
        features = {role: Features.from_state(of) for role, of in state["features"].items()}
        dropped = (saved := state["dropped"]) and (
            Ids(saved[0]),
            Histories(*(of.to("cpu", copy=True) for of in saved[1:])),
        )
        rest = {name: state[name] for name in _RULES}
        rest |= {name: state.get(name) and Events.from_state(state[name]) for name in ("others", "amounts")}
        return cls(users, items, events, **rest, features=features, dropped=dropped, types=EventTypes(state["types"]))


def _is_new(pairs: Tensor, earlier: list[Tensor]) -> Tensor | slice:
    if not earlier or not pairs.numel():
        return slice(None)
    return ~torch.stack([are_among(pairs, edges) for edges in earlier]).any(0)
