"""Giving each type of a log's events its role, and setting the events that are no targets apart."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import polars as pl

from lightrec.data.events import LABELS, PARTS, Part
from lightrec.data.io.events import Frames
from lightrec.data.io.roles import PAIR
from lightrec.data.types import NEGATIVE_STEPS, STEPS, EventTypes, Role, step_of
from lightrec.errors import counted, require, suggest

log = logging.getLogger(__name__)

_MOST_TYPES, _MOST_UNKNOWN = 255, 30
_UNTYPED, _EMPTY = "interaction", "(empty)"


@dataclass(frozen=True)
class Funnel:
    """The types that the user has given a role. The others get theirs by their names."""

    targets: Sequence[str | int] | None = None
    negative: Sequence[str | int] | None = None
    ignored: Sequence[str | int] | None = None
    is_named: bool = False  # whether the user has said where the types are

    def apply(self, given: Frames) -> EventTypes:
        """Turn each part's columns `type` and `sign` into places in the types that are returned, if there are any."""
        counts = self._counts(given["train"])
        roles: dict[str, Role] = self._roles(counts) if counts else {_UNTYPED: "target"}
        targets = [name for name in roles if roles[name] == "target"]
        for part, events in given.items():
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
        log.info(
            "Types: %s. Change them with --data.target_types, negative_types or ignored_types.", ", ".join(described)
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
        is_one_kind = len(counts) == 1 and not set(known) & set(NEGATIVE_STEPS)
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
            is_negative = self.negative is None and steps[name] in NEGATIVE_STEPS
            roles[name] = "ignored" if name == _EMPTY else "negative" if is_negative else "auxiliary"
        if not self.targets:
            left = {name: steps[name] for name in counts if roles[name] == "auxiliary"}
            last = max(filter(None, left.values()), key=STEPS.index, default=None)
            listed = ", ".join(f"{name} ({count:,})" for name, count in list(counts.items())[:_MOST_UNKNOWN])
            require(  # short of a purchase, a type of an unusual name may well be the last step
                len(left) == 1 or last == "purchase" or (last and all(left.values())),
                f"The log has these types of event, and which to predict cannot be told: {listed}. Name them, as in "
                f"--data.target_types [{list(left or counts)[-1]}], or read no types with --data.type_column false.",
            )
            roles |= dict.fromkeys((name for name in left if left[name] == last), "target")
        return {name: roles[name] for name in counts}


def others_split_off(given: Frames, types: EventTypes, starts: Mapping[Part, int]) -> pl.DataFrame:
    """Leave only the target events that stand in each part, and return the auxiliary and negative ones.

    Args:
        starts: When each held-out part begins, under a split by date. The events are labelled by those moments.
    """
    targets, rejections = ([types.index(name) for name in of] for of in (types.targets, types.rejections))
    columns, others = [name for name in given["train"].columns if name != "weight"], []
    for part, events in given.items():
        label: pl.Expr = pl.lit(LABELS.index(part))
        for period, start in sorted(starts.items(), key=lambda of: of[1]) if part == "train" else ():
            label = pl.when(pl.col("time") >= start).then(LABELS.index(period)).otherwise(label)
        events = events.with_columns(label=label.cast(pl.UInt8))
        own = _without_undone(
            events.filter(pl.col("type").is_in(targets)), events.filter(pl.col("type").is_in(rejections))
        )
        require(len(own), f"The {part} part has no {' or '.join(types.targets)} event that was not undone.")
        given[part] = own.drop("label")
        if part != "test":  # a given test file is no part of the log
            if "time" in columns and "time" not in events:
                events = events.with_columns(time=pl.lit(given["train"]["time"].max(), pl.Int64))
            others.append(events.filter(~pl.col("type").is_in(targets)).select(*columns, "label"))
    return pl.concat(others)


def cut_by_user(others: pl.DataFrame, targets: pl.DataFrame, parts: Sequence[Part]) -> pl.DataFrame:
    """Hold out the other events that follow a user's last target event before each of these held-out parts.

    A cut at the held-out event itself would leave in the view of a minute before, which gives it away.
    """
    for part in (part for part in PARTS if part in parts):
        start = pl.col("time").filter(pl.col("label") == LABELS.index(part)).min()
        cuts = targets.group_by("user").agg(start=start, cut=pl.col("time").filter(pl.col("time") < start).max())
        is_later = pl.col("start").is_not_null() & (pl.col("time") > pl.col("cut")).fill_null(True)
        label = pl.when(is_later).then(pl.lit(LABELS.index(part), pl.UInt8)).otherwise("label")
        others = others.join(cuts, on="user", how="left", maintain_order="left")
        others = others.with_columns(label=pl.max_horizontal("label", label)).drop("start", "cut")
    return others


def _without_undone(targets: pl.DataFrame, rejections: pl.DataFrame) -> pl.DataFrame:
    """Drop the target event that each rejection follows, if both are in one part: a later part must not change it."""
    if rejections.is_empty():
        return targets
    keys, targets = [*PAIR, "label"], targets.with_row_index()
    if "time" in targets:
        sides = (
            of.select(*keys, "time", *extra).sort("time") for of, extra in ((rejections, ()), (targets, ["index"]))
        )
        undone = next(sides).join_asof(next(sides), on="time", by=keys, check_sortedness=False)
    else:
        undone = targets.join(rejections, on=keys, how="semi")
    kept = targets.filter(~pl.col("index").is_in(undone["index"].drop_nulls().implode()))
    if count := len(targets) - len(kept):
        log.info("%s undone by a return, a dislike or the like, and left out.", counted(count, "target event"))
    return kept.drop("index")


def _sizes(events: pl.DataFrame) -> dict[str, int]:
    counts = events["type"].value_counts().with_columns(pl.col("type").cast(pl.String).fill_null(_EMPTY))
    return dict(counts.sort("count", "type", descending=[True, False]).rows())


def _funnel_order(entry: tuple[str, Role]) -> tuple[int, int]:
    """Put what was shown first, then the auxiliary types by step, the targets, and the other negative types."""
    step, role = step_of(entry[0]), entry[1]
    place = 0 if step == "shown" else ("auxiliary", "target", "negative", "ignored").index(role) + 1
    return place, STEPS.index(step or "view")


def with_roles(events: pl.DataFrame, types: EventTypes) -> pl.DataFrame:
    """Give events that come after a fit a `role`, turn `type` into a place in the run's types, and drop ignored ones.

    A negative event has no place if the run has no negative type.
    """
    names = (
        events["type"].cast(pl.String)
        if "type" in events
        else pl.repeat(None, len(events), dtype=pl.String, eager=True)
    )
    require(types or names.is_null().all(), "The run was fitted on a log without types, so an event cannot have one.")
    place, role = pl.lit(None, pl.UInt8), pl.lit("target")
    if types:
        places = {name: types.place_of(name) for name in names.unique()}
        place = pl.lit(names.replace_strict(list(places), list(places.values()), return_dtype=pl.UInt8))
        role = pl.lit(pl.Series(list(types.roles.values()))).gather(place)
    events = events.with_columns(type=place, role=role)
    if "sign" in events:
        signs, is_undone = events["sign"].cast(pl.String), (pl.col("role") == "target") & pl.col("sign").is_not_null()
        places = {name: types.place_of(name) for name in signs.drop_nulls().unique() if types.negative}
        place = pl.lit(signs.replace_strict(places, default=None, return_dtype=pl.UInt8))
        events = events.with_columns(
            type=pl.when(is_undone).then(place).otherwise("type"),
            role=pl.when(is_undone).then(pl.lit("negative")).otherwise("role"),
        )
    return events.filter(pl.col("role") != "ignored")
