"""Giving the events of one order one time, so that no split parts them."""

import logging
from dataclasses import replace

import polars as pl

from lightrec.data.io.open import Table
from lightrec.data.io.types import as_text
from lightrec.data.trends import DAY

log = logging.getLogger(__name__)

LONGEST_ORDER = DAY // 24  # over which a later export's rows are taken for those of an order in the log
_SPAN = 364 * DAY  # that orders without dates are spread over, since half-lives are in days


def with_orders(table: Table) -> Table:
    """Replace a table's orders by times: each order's first, or without dates, its place among the orders."""
    if "order" not in table.cells:
        return table
    rows = table.cells.with_columns(as_text(table.cells["order"]).alias("order"))
    if "time" in rows:
        rows = at_first_times(rows)
    elif not rows["order"].has_nulls():
        log.info("%s has no dates, so %r gives the order of its events.", table.source, table.names["order"])
        rows = rows.with_columns(time=_places(rows).cast(pl.Int64).cast(pl.Datetime("us")))
    return replace(table, cells=rows.drop("order"))


def at_first_times(rows: pl.DataFrame) -> pl.DataFrame:
    """Give the rows of each order its first time. A refund that bears its order's number keeps its own."""
    order, time = [name for name in ("user", "order", "type", "sign") if name in rows], pl.col("time")
    is_one = pl.col("order").is_not_null() & ((time.max() - time.min()).to_physical() < DAY).over(order)
    return rows.with_columns(time=pl.when(is_one).then(time.min().over(order)).otherwise(time))


def _places(rows: pl.DataFrame) -> pl.Series:
    """Return a time for each row, from its order's number, or without numbers from its place in the file."""
    numbers = rows["order"].str.extract(r"^\D{0,8}(\d{1,18})(\.0)?$").cast(pl.Int64)
    if numbers.has_nulls():
        numbers = rows.with_row_index().select(pl.min("index").over("order")).to_series()
    rows, rank = rows.with_columns(number=numbers), pl.col("number").rank("dense").cast(pl.Int64)
    if rows.n_unique(["number", "user"]) > 1.5 * numbers.n_unique():  # each user's orders are counted from 1
        # All end now, but for those with too few to hold two out, or they would set the time of validation.
        rank = (rank - rank.max() - 2 * (rank.max() < 3)).over("user")
    ranks = rows.select(rank - rank.min()).to_series()
    return ranks * min(_SPAN // max(ranks.max(), 1), DAY)  # type: ignore[type-var, operator]
