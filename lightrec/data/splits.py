"""Ways to split a log into training, validation and test parts."""

import logging
from dataclasses import dataclass
from typing import Literal

import numpy as np
import polars as pl

from lightrec.data.events import HELD_OUT, PARTS, Part
from lightrec.data.io.events import PAIR, Frames
from lightrec.data.io.values import parse_times
from lightrec.errors import LightrecError, require

log = logging.getLogger(__name__)

Split = Literal["latest", "random", "date", "none"]


@dataclass(frozen=True)
class Splitting:
    """How to cut the held-out parts that were not given."""

    split: Split | None
    validation_share: float
    test_share: float
    validation_from: str | int | None
    test_from: str | int | None
    seed: int

    def __post_init__(self) -> None:
        shares = (self.validation_share, self.test_share)
        require(
            min(shares) >= 0 and sum(shares) < 1,
            "data.validation_share and data.test_share must be 0 or more, and add up to less than 1.",
        )
        has_dates = self.validation_from is not None or self.test_from is not None
        require(
            has_dates == (self.split == "date"),
            "--data.split date goes with --data.validation_from, --data.test_from or both.",
        )

    def apply(self, given: Frames) -> Frames:
        """Cut the log's edges, and so whole pairs."""
        edges, split = given["train"], self._method(given)
        if split == "date":
            return self.by_date(given)
        validation_share = 0 if "validation" in given else self.validation_share
        test_share = 0 if "test" in given else self.test_share
        if split == "latest":
            cut = split_latest(edges, validation_share, test_share)
        elif split == "random":
            cut = split_random(edges, validation_share, test_share, self.seed)
        else:
            cut = split_date(edges, None, None)
        return {**cut, **given, "train": cut["train"]}

    def by_date(self, given: Frames) -> Frames:
        """Cut the log's rows, be they events or edges."""
        self._method(given)
        starts: dict[Part, str | int | None] = {"validation": self.validation_from, "test": self.test_from}
        cut = split_date(given["train"], *(_moment(part, start) for part, start in starts.items()))
        require(len(cut["train"]), "No edge is earlier than the date split's start: nothing is left to train on.")
        for part, start in starts.items():
            if start is not None:
                require(part not in given, f"The {part} edges are given, so data.{part}_from has no use.")
                require(len(cut[part]), f"data.{part}_from {start} leaves no {part} edges. Check the dates.")
        return {**cut, **given, "train": cut["train"]}

    def describe(self, edges: Frames, given: Frames) -> None:
        origins: dict[Part, str] = {
            part: " (given)" if part in given else f" ({self._method(given)})" for part in HELD_OUT
        }
        sizes = [f"{len(edges[part]):,} {part}{origins.get(part, '')}" for part in PARTS if len(edges[part])]
        log.info("Edges: %s.", ", ".join(sizes))

    def _method(self, given: Frames) -> Split:
        has_times = "time" in given["train"]
        split = self.split or ("latest" if has_times else "random")
        require(
            has_times or split in ("random", "none"),
            f"The {split} split needs times. Name them with --data.time_column, or use --data.split random.",
        )
        return split


def how_to_hold_out(part: Part) -> str:
    """The remedy for a run that has no such edges."""
    return f"Fit with --data.split random or latest and a --data.{part}_share above 0, or with a --data.{part}_path."


def split_latest(edges: pl.DataFrame, validation_share: float, test_share: float) -> Frames:
    """Hold out each user's most recent edges. Of equal times, the later row counts as more recent."""
    return _hold_out_last(edges.sort("time", maintain_order=True), validation_share, test_share)


def split_random(edges: pl.DataFrame, validation_share: float, test_share: float, seed: int) -> Frames:
    """Hold out a random share of each user's edges. The order of the rows does not matter."""
    shuffled = edges.sort(PAIR)[np.random.default_rng(seed).permutation(len(edges))]
    return _hold_out_last(shuffled, validation_share, test_share)


def split_date(edges: pl.DataFrame, validation_from: int | None, test_from: int | None) -> Frames:
    """Cut the log at two moments, either of which may be missing."""
    validation, test = (
        pl.lit(False) if start is None else pl.col("time") >= start for start in (validation_from, test_from)
    )
    return _parts(edges, validation, test)


def _hold_out_last(edges: pl.DataFrame, validation_share: float, test_share: float) -> Frames:
    size = pl.len().cast(pl.Int64)

    def count(share: float, spare: pl.Expr) -> pl.Expr:
        """The share of a user's edges, rounded, at least 1 unless the share is 0, and at most `spare`."""
        wanted = (size * share + 0.5).floor().cast(pl.Int64).clip(lower_bound=int(share > 0))
        return pl.min_horizontal(wanted, spare)

    test = count(test_share, size - 1)
    validation = count(validation_share, size - 1 - test)
    from_end = size - pl.int_range(size)
    return _parts(edges, (from_end <= test + validation).over("user"), (from_end <= test).over("user"))


def _parts(edges: pl.DataFrame, held_out: pl.Expr, test: pl.Expr) -> Frames:
    part = edges.with_columns(part=pl.when(test).then(2).when(held_out).then(1).otherwise(0))["part"]
    return {name: edges.filter(part == index) for index, name in enumerate(PARTS)}


def _moment(part: Part, start: str | int | None) -> int | None:
    def fault(row: int, problem: str) -> LightrecError:
        return LightrecError(f"data.{part}_from {start!r} is not a clear date. Write it like 2024-03-31.")

    return None if start is None else parse_times(pl.Series([str(start)]), None, fault)[0]
