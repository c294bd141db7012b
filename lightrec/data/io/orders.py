"""Giving the events of one order one time, so that no split parts them."""

import logging
from dataclasses import replace

import polars as pl

from lightrec.data.io.open import Table
from lightrec.data.io.types import as_text
from lightrec.data.trends import DAY

log = logging.getLogger(__name__)

_SPAN = 364 * DAY  # that orders without dates are spread over, since half-lives are in days


def with_orders(table: Table) -> Table:
    """Replace a table's orders by times: each order's first, or without dates, its place among the orders."""
    if "order" not in table.cells:
        return table
    rows, time = table.cells.with_columns(as_text(table.cells["order"]).alias("order")), pl.col("time")
    if "time" in rows:  # a refund that bears its order's number keeps its own time
        order = [name for name in ("user", "order", "type", "sign") if name in rows]
        is_one = pl.col("order").is_not_null() & (time.max() - time.min() < pl.duration(days=1)).over(order)
        rows = rows.with_columns(time=pl.when(is_one).then(time.min().over(order)).otherwise(time))
    elif not rows["order"].has_nulls():
        log.info("%s has no dates, so %r gives the order of its events.", table.source, table.names["order"])
        rows = rows.with_columns(time=_places(rows).cast(pl.Int64).cast(pl.Datetime("us")))
    return replace(table, cells=rows.drop("order"))


def _places(rows: pl.DataFrame) -> pl.Series:
    """Return a time for each row, from its order's number, or without numbers from its place in the file."""
    numbers = rows["order"].str.extract(r"^\D{0,8}(\d{1,18})(\.0)?$").cast(pl.Int64)
    if numbers.has_nulls():
        numbers = rows.with_row_index().select(pl.min("index").over("order")).to_series()
    rows, rank = rows.with_columns(number=numbers), pl.col("number").rank("dense").cast(pl.Int64)
    if rows.n_unique(["number", "user"]) > 1.5 * numbers.n_unique():  # each user's orders are counted from 1
        rank = (rank - rank.max()).over("user")  # and all end now
    ranks = rows.select(rank - rank.min()).to_series()
    return ranks * min(_SPAN // max(ranks.max(), 1), DAY)  # type: ignore[type-var, operator]
