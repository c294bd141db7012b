"""Giving each type of a log's events its role."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import polars as pl

from lightrec.data.io.events import Frames
from lightrec.data.types import NEGATIVE_STEPS, STEPS, EventTypes, Role, step_of
from lightrec.errors import require, suggest

log = logging.getLogger(__name__)

_MOST_TYPES, _MOST_UNKNOWN = 255, 30
_MOST_EMPTY = 0.1  # of the rows, beyond which those without a type may well be the purchases
UNTYPED, _EMPTY = "interacts", "(empty)"


@dataclass(frozen=True)
class Funnel:
    """The types that the user has given a role. The others get theirs by their names."""

    targets: Sequence[str | int] | None = None
    negative: Sequence[str | int] | None = None
    ignored: Sequence[str | int] | None = None
    is_named: bool = False  # whether the user has said where the types are

    def apply(self, given: Frames) -> EventTypes:
        """Turn each part's columns `type` and `sign` into places in the types that are returned, if there are any."""
        counts, has_column = self._counts(given["train"]), "type" in given["train"]
        roles: dict[str, Role] = self._roles(counts) if counts else {UNTYPED: "target"}
        targets = [name for name in roles if roles[name] == "target"]
        for part, events in given.items():
            for name in events["type"].unique() if "type" in events and not has_column else ():
                EventTypes().role_of(name)  # refuses a held-out view, which would count as a purchase
            names = pl.col("type").fill_null(_EMPTY) if counts and "type" in events else pl.lit(targets[0])
            if "sign" in events:  # a view has no quantity to speak of, but a purchase of -1 is a return
                names = pl.when(names.is_in(targets)).then(pl.col("sign").fill_null(names)).otherwise(names)
            events = given[part] = events.with_columns(type=names.cast(pl.Categorical)).drop("sign", strict=False)
            for name in sorted(events["type"].unique().cast(pl.String)):  # such as one of a held-out file alone
                roles.setdefault(name, "negative" if step_of(name) in NEGATIVE_STEPS else "ignored")
        if len(roles) == 1 and not counts:
            given.update({part: events.drop("type") for part, events in given.items()})
            return EventTypes()
        types, sizes = EventTypes(dict(sorted(roles.items(), key=_funnel_order))), _sizes(given["train"])
        described = (f"{name} ({roles[name]}, {sizes[name]:,})" for name in types if name in sizes)
        if counts:
            log.info(
                "Types: %s. Change them with --data.target_types, negative_types or ignored_types.",
                ", ".join(described),
            )
        require(
            sizes.keys() & set(targets), "No row is positive. To take all rows as such, add --data.all_positive true."
        )
        kept = {name: place for place, name in enumerate(types) if roles[name] != "ignored"}
        for part, events in given.items():
            places = pl.col("type").cast(pl.String).replace_strict(kept, default=None, return_dtype=pl.UInt8)
            given[part] = events.with_columns(places).drop_nulls("type")
        return types

    def _counts(self, events: pl.DataFrame) -> dict[str, int]:
        """Count the log's events by type, commonest first. There are none unless its column really holds types."""
        has_roles = any(names is not None for names in (self.targets, self.negative, self.ignored))
        if "type" not in events:
            require(not has_roles, "The log has no column of event types. Name it with --data.type_column.")
            return {}
        counts, is_asked_for = _sizes(events), self.is_named or has_roles
        known = [step for step in map(step_of, counts) if step]
        is_one_kind = len(counts.keys() - {_EMPTY}) <= 1 and not set(known) & set(NEGATIVE_STEPS)
        if not is_asked_for and (is_one_kind or (len(counts) > _MOST_UNKNOWN and len(known) < 2) or len(counts) > 255):
            return {}
        require(
            len(counts) < _MOST_TYPES - 4, f"{len(counts):,} values are too many for types. Check data.type_column."
        )
        return counts

    def _roles(self, counts: Mapping[str, int]) -> dict[str, Role]:
        steps = {name: step_of(name) for name in counts}
        roles: dict[str, Role] = {}
        lists: dict[Role, Sequence[str | int] | None] = {
            "target": self.targets,
            "negative": self.negative,
            "ignored": self.ignored,
        }
        for role, names in lists.items():
            for name in (str(name).strip().lower() for name in names or ()):
                require(name in counts, f"data.{role}_types: the log has no type {name!r}. {suggest(name, counts)}")
                require(roles.setdefault(name, role) == role, f"The type {name} cannot be {roles[name]} and {role}.")
        for name in (name for name in counts if name not in roles):
            is_stray = name == _EMPTY and counts[name] <= _MOST_EMPTY * sum(counts.values())
            roles[name] = "ignored" if is_stray else "negative" if steps[name] in NEGATIVE_STEPS else "auxiliary"
        if not self.targets:
            left = {name: steps[name] for name in counts if roles[name] == "auxiliary"}
            last = max(filter(None, left.values()), key=STEPS.index, default=None)
            listed = ", ".join(f"{name} ({count:,})" for name, count in list(counts.items())[:_MOST_UNKNOWN])
            require(  # short of a purchase, a type of an unusual name may well be the last step
                len(left) == 1 or (last == "purchase" and _EMPTY not in left) or (last and all(left.values())),
                f"The log has these types of event, and which to predict cannot be told: {listed}. Name them, as in "
                f"--data.target_types [{list(left or counts)[-1]}], or read no types with --data.type_column false.",
            )
            roles |= dict.fromkeys((name for name in left if left[name] == last), "target")
        return {name: roles[name] for name in counts}


def _sizes(events: pl.DataFrame) -> dict[str, int]:
    counts = events["type"].value_counts().with_columns(pl.col("type").cast(pl.String).fill_null(_EMPTY))
    return dict(counts.sort("count", "type", descending=[True, False]).rows())


def _funnel_order(entry: tuple[str, Role]) -> tuple[int, int]:
    """Put what was shown first, then the auxiliary types by step, the targets, and the other negative types."""
    step, role = step_of(entry[0]), entry[1]
    place = 0 if step == "shown" else ("auxiliary", "target", "negative", "ignored").index(role) + 1
    return place, STEPS.index(step or "view")
