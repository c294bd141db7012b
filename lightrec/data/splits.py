"""Ways to split a log into training, validation and test parts."""

import logging
import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np
import polars as pl

from lightrec.data.events import HELD_OUT, PARTS, Part
from lightrec.data.ids import Ids
from lightrec.data.io.events import PAIR, Frames
from lightrec.data.io.lookups import ID, read_lookup
from lightrec.data.io.types import typed
from lightrec.data.trends import DAY
from lightrec.errors import LightrecError, counted, require, warn

log = logging.getLogger(__name__)

Split = Literal["auto", "latest", "random", "date", "none", "leave_one_out", "new_items", "sessions"]

END = "end"  # a column that tells the part of each event in place of its time: when its session ended
_NEARLY_NOTHING = 0.001  # of the log's events


@dataclass(frozen=True)
class Splitting:
    """How to cut the held-out parts that were not given."""

    split: Split | None
    validation_share: float
    test_share: float
    validation_from: str | int | None
    test_from: str | int | None
    seed: int
    validation_days: float | None = None
    test_days: float | None = None
    test_items: Any = None  # a file of ids, and then their numbers
    moments: dict[Part, tuple[int, str]] | None = None  # where the date split's parts begin, once that is settled
    keeps_orders: bool = True  # whether a user's events of one time stay in one part
    scores_new_users: bool = True  # who have no event before the held-out part
    fold: int = 0  # each further one holds out other edges: the next at random, or else those just before

    def __post_init__(self) -> None:
        require(self.fold >= 0, "data.fold must be 0 or more.")
        require(self.test_items is None or self.split == "new_items", "data.test_items needs --data.split new_items.")
        shares = (self.validation_share, self.test_share)
        require(
            min(shares) >= 0 and sum(shares) < 1,
            "data.validation_share and data.test_share must be 0 or more, and add up to less than 1.",
        )
        has_dates = self.validation_from is not None or self.test_from is not None
        days = [count for count in (self.validation_days, self.test_days) if count is not None]
        require(not (has_dates and days), "Give the date split's dates or its days, not both.")
        require(
            not days or min(days) >= 0 < max(days),
            "Of data.validation_days and data.test_days, none may be below 0, and one must be above.",
        )
        require(
            not days or self.split in ("date", "sessions"),
            f"Days give the date split, so they cannot go with data.split {self.split}. Add --data.split date.",
        )
        require(
            bool(has_dates or days or self.moments) == (self.split == "date") or self.split == "sessions",
            "--data.split date goes with --data.validation_from or --data.test_from, or else with their _days.",
        )

    @property
    def cuts_events(self) -> bool:
        """Whether the parts are periods, so that events are cut before anything is summed or counted."""
        return self.split in ("date", "sessions")

    @property
    def names_periods(self) -> bool:
        """Whether dates or days say when the held-out parts begin."""
        return any(
            of is not None for of in (self.validation_from, self.test_from, self.validation_days, self.test_days)
        )

    def with_listed_items(self, items: Ids, layout: dict[str, Any]) -> "Splitting":
        if self.test_items is None:
            return self
        listed = read_lookup(self.test_items, "item", items, layout)[ID].unique()
        rows = items.rows(listed)
        require((rows >= 0).any(), f"{self.test_items} lists none of the log's items.")
        if unknown := int((rows < 0).sum()):
            log.info("%s: %s not in the log.", self.test_items, counted(unknown, "item"))
        return replace(self, test_items=rows[rows >= 0].numpy())

    def with_moments(self, given: Frames) -> "Splitting":
        """Settle the moments of a split by date, at which events of all types are cut."""
        self._method(given)
        return replace(self, moments=self._starts(given)) if self.cuts_events else self

    def in_its_fold(self, given: Frames) -> "Splitting":
        """Refuse a fold that the split lacks. By date, move the periods back, and drop later events from `given`."""
        if not self.fold:
            return self
        split = self._method(given)
        shares = {part: getattr(self, f"{part}_share") for part in HELD_OUT if part not in given}
        is_fixed = split == "none" or self.test_items is not None or not (self.moments or any(shares.values()))
        require(not is_fixed, "This split holds out nothing of its own choice, so it has no folds.")
        require(
            split in ("random", "new_items") or not given.keys() & HELD_OUT,
            f"Folds of the {split} split go back in time, which a held-out file cannot. Put its events in the log.",
        )
        if split in ("random", "new_items"):
            most = math.floor(1 / (shares.get("test") or shares["validation"]) + 1e-9)
            require(self.fold < most, f"These shares allow only {counted(most, 'fold')}. Hold out less, for more.")
        if self.moments is None:
            return self
        times, start = given["train"][cut_by(given["train"])], max(start for start, _ in self.moments.values())
        length = times.sort()[-1] + 1 - start
        length += -length % DAY if start % DAY == 0 else 0  # periods that begin at midnight are whole days
        back = self.fold * length
        require(
            (times < min(start for start, _ in self.moments.values()) - back).any(),
            f"The log is too short for {self.fold + 1} folds of {length / DAY:.3g} days. Shorten them with "
            "--data.test_days, or ask for fewer.",
        )
        given["train"] = given["train"].filter(times < start + length - back)
        log.info("Fold %d: all is %.4g days earlier, and later events are left out.", self.fold, back / DAY)
        moments = {part: (at - back, f"{of}, in fold {self.fold},") for part, (at, of) in self.moments.items()}
        return replace(self, moments=moments)

    def apply(self, given: Frames) -> Frames:
        """Cut the log's rows, be they events or edges, by any split but that by date."""
        edges, split = given["train"], self._method(given)
        by_order = self.keeps_orders and "time" in edges
        validation_share = 0 if "validation" in given else self.validation_share
        test_share = 0 if "test" in given else self.test_share
        if split in ("latest", "leave_one_out"):  # without times, the later row counts as later
            ordered = edges.sort("time", maintain_order=True) if "time" in edges else edges
            counts = (_count(of) if split == "latest" else pl.lit(int(of > 0)) for of in (validation_share, test_share))
            validation, test = counts
            cut = _hold_out_last(ordered, validation, test, by_order)
            for _ in range(self.fold):  # the last part is dropped, since it lies in the next fold's future
                earlier = pl.concat(cut[part] for part in PARTS[: 2 if test_share else 1])
                cut = _hold_out_last(earlier, validation, test, by_order)
        elif split == "random":
            cut = split_random(edges, validation_share, test_share, self.seed, by_order, self.fold)
        elif split == "new_items":
            if "test" in given:
                require(self.test_items is None, "The test edges are given, so data.test_items has no use.")
            cut = split_new_items(edges, validation_share, test_share, self.test_items, self.seed, self.fold)
        else:
            cut = split_date(edges, None, None)
        return {**cut, **given, "train": cut["train"]}

    def by_date(self, given: Frames) -> Frames:
        """Cut the log's events at the starts of the held-out parts."""
        self._method(given)
        starts = self._starts(given)
        cut = split_date(given["train"], *(starts[part][0] if part in starts else None for part in HELD_OUT))
        first, last = given["train"]["time"].min(), given["train"]["time"].max()
        span = "The log runs from {} to {}.".format(*pl.Series([first, last]).cast(pl.Datetime("us")).dt.date())
        if span.count("1970-01-01") == 2:
            span += " If its times are a spreadsheet's day numbers, add --data.time_format spreadsheet."
        require(
            len(cut["train"]),
            f"No edge is earlier than the date split's start: nothing is left to train on. {span} "
            f"Hold out less than {' and '.join(setting for _, setting in starts.values())}.",
        )
        for part, (_, setting) in starts.items():
            require(part not in given, f"The {part} edges are given, so {setting} has no use.")
            advice = f"{span} Check the dates, and leave out any mistyped one with --data.where."
            require(len(cut[part]), f"{setting} leaves no {part} edges. {advice}")
            if len(cut[part]) < _NEARLY_NOTHING * len(given["train"]):
                warn(f"{setting} leaves only {counted(len(cut[part]), f'{part} event')}. {advice}")
        return {**cut, **given, "train": cut["train"]}

    def _starts(self, given: Frames) -> dict[Part, tuple[int, str]]:
        """Return when each part that is cut begins, and the setting that says so."""
        if self.moments is not None:
            return self.moments
        if self.validation_days is None and self.test_days is None:
            dates = {part: getattr(self, f"{part}_from") for part in HELD_OUT}
            return {part: (_moment(part, at), f"data.{part}_from {at}") for part, at in dates.items() if at is not None}
        starts: dict[Part, tuple[int, str]] = {}
        start = given["train"].select(pl.max("time")).item() + 1
        for part in reversed(HELD_OUT):
            if (days := getattr(self, f"{part}_days")) is None and part not in given:
                days = self.validation_days or self.test_days  # as long as the other
            if days:
                start -= round(days * DAY)
                starts[part] = (start, f"data.{part}_days {days:g}")
        return starts

    def describe(self, counts: Mapping[Part, int], given: Frames) -> None:
        """Say how many edges each part has, or how many sessions, and where the held-out ones came from."""
        if self.split == "sessions":
            return log.info("Sessions: %s.", ", ".join(f"{counts[part]:,} {part}" for part in PARTS if counts[part]))
        origins = {"train": ""} | {part: f" ({'given' if part in given else self._method(given)})" for part in HELD_OUT}
        log.info("Edges: %s.", ", ".join(f"{counts[part]:,} {part}{origins[part]}" for part in PARTS if counts[part]))

    def method(self, has_times: bool) -> Split:
        return self.split or ("latest" if has_times else "random")

    def _method(self, given: Frames) -> Split:
        has_times = "time" in given["train"]
        split = self.method(has_times)
        require(
            has_times or split in ("random", "none", "leave_one_out", "new_items"),
            f"The {split} split needs times. Name them with --data.time_column, or use --data.split random.",
        )
        return split


def cut_by(events: pl.DataFrame) -> str:
    """Return the name of the column whose times put these events in their periods."""
    return END if END in events else "time"


def how_to_hold_out(part: Part) -> str:
    """Return the remedy for a run that has no edges in this part."""
    return (
        f"Fit with --data.split random or latest and a --data.{part}_share above 0, with --data.{part}_days above 0, "
        f"or with a --data.{part}_path."
    )


def split_random(
    edges: pl.DataFrame, validation_share: float, test_share: float, seed: int, by_order: bool = False, fold: int = 0
) -> Frames:
    """Hold out a random share of each user's edges or orders. The order of the rows does not matter."""
    shuffled = edges.sort(*PAIR, pl.exclude(PAIR))[np.random.default_rng(seed).permutation(len(edges))]
    if by_order:
        shuffled = shuffled.with_row_index().sort(pl.min("index").over("user", "time"), "index").drop("index")
    counts = _count(validation_share), _count(test_share)
    cut = _hold_out_last(shuffled, *counts, by_order)
    for _ in range(fold):  # the last part has had its turn, and goes to the front
        *others, last = (cut[part] for part in PARTS[: 3 if test_share else 2])
        cut = _hold_out_last(pl.concat([last, *others]), *counts, by_order)
    return cut


def split_new_items(
    edges: pl.DataFrame, validation_share: float, test_share: float, listed: np.ndarray | None, seed: int, fold: int = 0
) -> Frames:
    """Hold out whole items: the `listed` ones, or a share. Validation is half other items, and half users' edges."""
    items = np.random.default_rng(seed).permutation(edges["item"].unique().sort().to_numpy())
    items = np.roll(items, -fold * math.ceil((test_share or validation_share) * len(items)))
    tested = items[: math.ceil(test_share * len(items))] if listed is None else listed
    validated = items[~np.isin(items, tested)][: round(validation_share / 2 * len(items))]
    parts = _parts(edges, *(pl.col("item").is_in(of.tolist()) for of in (validated, tested)))
    require(len(parts["train"]), "All items are held out, so nothing is left to train on.")
    old = split_random(parts["train"], validation_share / 2, 0, seed)
    return {**parts, "train": old["train"], "validation": pl.concat([parts["validation"], old["validation"]])}


def split_date(edges: pl.DataFrame, validation_from: int | None, test_from: int | None) -> Frames:
    """Cut the log at two moments, either of which may be missing."""
    validation, test = (
        pl.lit(False) if start is None else pl.col(cut_by(edges)) >= start for start in (validation_from, test_from)
    )
    return _parts(edges, validation, test)


def _count(share: float) -> pl.Expr:
    """Return that share of a user's edges, rounded, and at least 1 unless the share is 0."""
    return (pl.len() * share + 0.5).floor().cast(pl.Int64).clip(lower_bound=int(share > 0))


def _hold_out_last(edges: pl.DataFrame, validation: pl.Expr, test: pl.Expr, by_order: bool) -> Frames:
    """Hold out so many of each user's last edges, but never the first. `by_order` rounds them up to whole times."""
    size = pl.len().cast(pl.Int64)
    if by_order:
        is_last = (pl.col("time") != pl.col("time").shift(-1)).fill_null(True)
        after = (size - 1 - pl.when(is_last).then(pl.int_range(size))).backward_fill()  # the edges of later orders
        is_later = pl.col("time") != pl.first("time")
        is_test = is_later & (after < test)
        return _parts(edges, (is_later & (after < is_test.sum() + validation)).over("user"), is_test.over("user"))
    test = pl.min_horizontal(test, size - 1)
    validation = pl.min_horizontal(validation, size - 1 - test)
    from_end = size - pl.int_range(size)
    return _parts(edges, (from_end <= test + validation).over("user"), (from_end <= test).over("user"))


def _parts(edges: pl.DataFrame, held_out: pl.Expr, test: pl.Expr) -> Frames:
    part = edges.with_columns(part=pl.when(test).then(2).when(held_out).then(1).otherwise(0))["part"]
    return {name: edges.filter(part == index) for index, name in enumerate(PARTS)}


def _moment(part: Part, start: str | int) -> int:
    def fault(row: int, problem: str) -> LightrecError:
        return LightrecError(f"data.{part}_from {start!r} is not a clear date. Write it like 2024-03-31.")

    return typed(pl.Series([str(start)]), "time", fault=fault)[0]
