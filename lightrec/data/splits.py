"""Ways to deal a log's interactions into training, validation and test parts."""

import numpy as np
import polars as pl

from lightrec.data.dataset import PARTS, Part
from lightrec.data.interactions import PAIR

Parts = dict[Part, pl.DataFrame]


def split_latest(edges: pl.DataFrame, validation_share: float, test_share: float) -> Parts:
    """Hold out each user's most recent edges. Of equal times, the later row counts as more recent."""
    return _hold_out_last(edges.sort("time", maintain_order=True), validation_share, test_share)


def split_random(edges: pl.DataFrame, validation_share: float, test_share: float, seed: int) -> Parts:
    """Hold out a random share of each user's edges. The order of the rows does not matter."""
    shuffled = edges.sort(PAIR)[np.random.default_rng(seed).permutation(len(edges))]
    return _hold_out_last(shuffled, validation_share, test_share)


def split_date(edges: pl.DataFrame, validation_from: int | None, test_from: int | None) -> Parts:
    """Cut the log at two moments, either of which may be missing."""
    validation, test = (
        pl.lit(False) if start is None else pl.col("time") >= start for start in (validation_from, test_from)
    )
    return _deal(edges, validation, test)


def _hold_out_last(edges: pl.DataFrame, validation_share: float, test_share: float) -> Parts:
    size = pl.len().cast(pl.Int64)

    def count(share: float, spare: pl.Expr) -> pl.Expr:
        """The share of a user's edges, rounded, at least 1 unless the share is 0, and at most `spare`."""
        wanted = (size * share + 0.5).floor().cast(pl.Int64).clip(lower_bound=int(share > 0))
        return pl.min_horizontal(wanted, spare)

    test = count(test_share, size - 1)
    validation = count(validation_share, size - 1 - test)
    from_end = size - pl.int_range(size)
    return _deal(edges, (from_end <= test + validation).over("user"), (from_end <= test).over("user"))


def _deal(edges: pl.DataFrame, held_out: pl.Expr, test: pl.Expr) -> Parts:
    part = edges.with_columns(part=pl.when(test).then(2).when(held_out).then(1).otherwise(0))["part"]
    return {name: edges.filter(part == index) for index, name in enumerate(PARTS)}
