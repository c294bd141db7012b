"""Setting the auxiliary and negative events apart from the targets, and cutting them where the targets are cut."""

import logging
from collections.abc import Mapping, Sequence

import polars as pl

from lightrec.data.events import LABELS, PARTS, Part
from lightrec.data.io.events import Frames
from lightrec.data.io.roles import PAIR
from lightrec.data.splits import cut_by
from lightrec.data.types import EventTypes
from lightrec.errors import counted, require

log = logging.getLogger(__name__)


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
            label = pl.when(pl.col(cut_by(events)) >= start).then(LABELS.index(period)).otherwise(label)
        events = events.with_columns(label=label.cast(pl.UInt8))
        own = _without_undone(
            events.filter(pl.col("type").is_in(targets)), events.filter(pl.col("type").is_in(rejections))
        )
        require(len(own), f"The {part} part has no {' or '.join(types.targets)} event that was not undone.")
        given[part] = own.drop("label")
        if part != "test":  # a given test file is no part of the log
            if "time" in columns and "time" not in events:
                events = events.with_columns(time=pl.lit(given["train"]["time"].max(), pl.Int64))
            events = events.filter(~pl.col("type").is_in(targets)).select(*columns, "label")
            if "time" not in columns:  # the purchase then counts as the later event, even if it comes to be held out
                withdrawn = events.filter(pl.col("type").is_in([types.index(name) for name in types.withdrawals]))
                events = events.join(
                    withdrawn.join(own, on=PAIR, how="semi"), on=[*PAIR, "type"], how="anti", maintain_order="left"
                )
            others.append(events)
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
    """Drop the target event that each rejection follows, unless a date or a held-out file parts the two."""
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
