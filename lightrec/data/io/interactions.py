"""From a table of text to distinct interactions.

An interaction frame has the text columns `user` and `item`, and may have `time` and `weight`.
"""

import logging
import warnings

import polars as pl

from lightrec.data.dataset import Part
from lightrec.data.io.tables import Table
from lightrec.data.io.values import parse_times, parse_weights
from lightrec.errors import LightrecWarning, counted, require

log = logging.getLogger(__name__)

PAIR = ["user", "item"]
_SPREADSHEET_DAMAGE = r"^(\d[.,]\d+E\+\d\d|#(N/A|NAME\?|REF!|VALUE!|DIV/0!|NUM!))$"
Frames = dict[Part, pl.DataFrame]


def interactions(table: Table, time_format: str | None = None) -> pl.DataFrame:
    """One row per (user, item) pair, in file order, with its earliest time and its summed weight."""
    table = _complete_rows(table)
    rows = table.cells
    merged = []
    for role in ("time", "weight"):
        if role in rows and len(empty := rows[role].is_null().arg_true()):
            raise table.fault(
                empty[0], f"the {role} is empty ({counted(len(empty), 'such row')}). Fill it in, or remove the row."
            )
    if "time" in rows:
        rows = rows.with_columns(time=parse_times(rows["time"], time_format, table.fault))
        merged.append(pl.min("time"))
    if "weight" in rows:
        rows = rows.with_columns(weight=parse_weights(rows["weight"], table.fault))
        merged.append(pl.sum("weight"))
    edges = rows.group_by(PAIR, maintain_order=True).agg(merged)
    chosen = "".join(f", {role}s from {name!r}" for role, name in table.names.items())
    repeats = f"; {counted(len(rows) - len(edges), 'repeat')} merged" if len(edges) < len(rows) else ""
    span = _span(rows["time"]) if "time" in rows else ""
    log.info("%s: %s%s%s%s.", table.source, counted(len(rows), "row"), chosen, span, repeats)
    for role in PAIR:
        if len(damaged := rows[role].str.contains(_SPREADSHEET_DAMAGE).arg_true()):
            problem = f"a spreadsheet seems to have damaged the {role} id {rows[role][damaged[0]]!r}"
            remedy = f"({counted(len(damaged), 'such row')}). Export the log again, with its ids as text."
            warnings.warn(str(table.fault(damaged[0], f"{problem} {remedy}")), LightrecWarning, stacklevel=2)
    return edges


def _span(microseconds: pl.Series) -> str:
    """Nothing for small numbers, which give an order but no dates."""
    first, last = pl.Series([microseconds.min(), microseconds.max()]).cast(pl.Datetime("us")).dt.to_string("%F")
    return "" if last.startswith("1970-01") else f" ({first} to {last})"


def _complete_rows(table: Table) -> Table:
    text = pl.exclude("line")
    rows = table.cells.with_columns(text.str.strip_chars().replace("", None))
    rows = rows.filter(pl.any_horizontal(text.is_not_null()))
    if table.names:  # files that were joined end to end repeat their header
        is_header = pl.all_horizontal(
            pl.col(role).str.strip_prefix("\ufeff").eq_missing(table.names[role]) for role in table.names
        )
        if repeats := rows.select(is_header.sum()).item():
            log.info("%s: %s of the header left out.", table.source, counted(repeats, "repeat"))
            rows = rows.filter(~is_header)
    complete = pl.col("user").is_not_null() & pl.col("item").is_not_null()
    left_out = rows.filter(~complete)["line"]
    if len(left_out):
        message = f"{counted(len(left_out), 'row')} without a user or an item left out, first on line {left_out[0]}"
        warnings.warn(f"{table.source}: {message}.", LightrecWarning, stacklevel=2)
    require(len(left_out) < len(rows), f"{table.source} holds no interactions: no row has a user and an item.")
    return Table(table.source, rows.filter(complete), table.names)
