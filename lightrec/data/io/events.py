"""From a table to events: a frame with the categorical columns `user` and `item`, and perhaps `time` and `weight`."""

import logging
import warnings
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import partial

import numpy as np
import polars as pl

from lightrec.data.events import Part
from lightrec.data.io.cells import PAIR, as_text
from lightrec.data.io.columns import CLOCK, USUAL_NAMES
from lightrec.data.io.conditions import rows_where
from lightrec.data.io.tables import Table
from lightrec.data.io.values import parse_times, parse_weights
from lightrec.errors import LightrecError, LightrecWarning, counted, require

log = logging.getLogger(__name__)

_SPREADSHEET_DAMAGE = r"^(\d[.,]\d+E\+\d\d|#(N/A|NAME\?|REF!|VALUE!|DIV/0!|NUM!))$"
_SPREADSHEET_DAYS = (30_000 * 10**6, 60_000 * 10**6)  # 1982 to 2064, when read as seconds
SESSION = "session:"
Frames = dict[Part, pl.DataFrame]


def read_events(
    table: Table, time_format: str | None = None, where: str | None = None, needs_times: bool = True
) -> pl.DataFrame:
    """A row for each event, in the table's order. Times are microseconds since 1970."""
    table = complete_rows(table, where, time_format)
    read_times = partial(with_times, time_format=time_format, allows_blanks=not needs_times)
    return events_of(
        with_weights(if_readable(table, "time", read_times) if table.time_is_a_guess else read_times(table))
    )


def if_readable(table: Table, role: str, read: Callable[[Table], Table]) -> Table:
    try:
        return read(table)
    except LightrecError as error:
        warnings.warn(f"{table.source} is taken without its {role}s. {error}", LightrecWarning, stacklevel=2)
        return without(table, role)


def without(table: Table, role: str) -> Table:
    names = {other: name for other, name in table.names.items() if other != role}
    return replace(table, cells=table.cells.drop(role, strict=False), names=names)


def complete_rows(table: Table, where: str | None = None, time_format: str | None = None) -> Table:
    """Those that meet the condition, and have a user, or else a session, and an item."""
    table = _with_clock(_tidied(table))
    if where is not None:
        with suppress(LightrecError):  # the rows that are left out may settle how the dates are spelt
            table = with_times(table, time_format)
        table = rows_where(table, where, time_format)
    rows = table.cells
    if "session" in rows:  # the prefix keeps an invoice's number apart from a customer's
        guests = (SESSION + pl.col("session")).cast(pl.Categorical)
        rows = rows.with_columns(pl.col("user").fill_null(guests)).drop("session")
    complete = pl.col("user").is_not_null() & pl.col("item").is_not_null()
    left_out = rows.filter(~complete)
    if len(left_out):
        first = f"line {left_out['line'][0]}" + (f" of {left_out['file'][0]}" if "file" in rows else "")
        message = f"{counted(len(left_out), 'row')} without a user or an item left out, first on {first}"
        warnings.warn(f"{table.source}: {message}.", LightrecWarning, stacklevel=2)
    require(len(left_out) < len(rows), f"{table.source} holds no interactions: no row has a user and an item.")
    return replace(table, cells=rows.filter(complete))


def with_times(table: Table, time_format: str | None, allows_blanks: bool = False) -> Table:
    if "time" not in table.cells:
        return table
    cells = table.cells["time"]
    if allows_blanks and (blanks := cells.null_count()):
        if blanks == len(cells):
            return without(table, "time")
        times = parse_times(
            cells.fill_null(strategy="backward").fill_null(strategy="forward"), time_format, table.fault
        )
        times = times.scatter(cells.is_null().arg_true(), times.min())
        log.info("%s: %s without a time, taken to be the oldest.", table.source, counted(blanks, "row"))
    else:
        times = parse_times(_filled(table, "time"), time_format, table.fault)
    if cells.dtype == pl.String and times.is_between(*_SPREADSHEET_DAYS).all():
        log.info(
            "%s: the times give only an order. If they are a spreadsheet's day numbers, and days matter, add "
            "--data.time_format spreadsheet.",
            table.source,
        )
    return replace(table, cells=table.cells.with_columns(time=times.cast(pl.Datetime("us"))))


def with_weights(table: Table) -> Table:
    if "weight" not in table.cells:
        return table
    return replace(table, cells=table.cells.with_columns(weight=parse_weights(_filled(table, "weight"), table.fault)))


def events_of(table: Table) -> pl.DataFrame:
    """Of a table of complete rows, whose times and weights are read. It says what it found."""
    rows = table.cells.with_columns(pl.col(pl.Datetime).dt.epoch("us"))
    chosen = "".join(f", {role}s from {name!r}" for role, name in table.names.items() if role in USUAL_NAMES)
    repeats = len(rows) - count_pairs(rows)
    merged = f"; {counted(repeats, 'repeat')} merged" * bool(repeats)
    chosen += f" and {table.names[CLOCK]!r}" if CLOCK in table.names and "time" in rows else ""
    span = _span(rows["time"]) if "time" in rows else ""
    log.info("%s: %s%s%s%s.", table.source, counted(len(rows), "row"), chosen, span, merged)
    for role in PAIR:
        if len(damaged := _is_among(rows[role], _SPREADSHEET_DAMAGE).arg_true()):
            problem = f"a spreadsheet seems to have damaged the {role} id {rows[role][damaged[0]]!r}"
            remedy = f"({counted(len(damaged), 'such row')}). Export the log again, with its ids as text."
            warnings.warn(str(table.fault(damaged[0], f"{problem} {remedy}")), LightrecWarning, stacklevel=2)
    return rows.drop("line", "file", strict=False)


def merge_repeats(events: pl.DataFrame) -> pl.DataFrame:
    """The edges: a row for each (user, item) pair, in order of appearance, with its earliest time and summed weight."""
    if count_pairs(events) == len(events):
        return events
    merges = {"time": pl.min("time"), "weight": pl.sum("weight")}
    return events.group_by(PAIR, maintain_order=True).agg(merge for name, merge in merges.items() if name in events)


def count_pairs(events: pl.DataFrame) -> int:
    """The distinct ones. Sorting takes a fraction of the time and memory of a hash table."""
    keys = events["user"].to_physical().to_numpy().astype(np.int64)
    keys <<= 32
    keys |= events["item"].to_physical().to_numpy()
    keys.sort()
    return min(len(keys), 1) + int(np.count_nonzero(keys[1:] != keys[:-1]))


def _is_among(ids: pl.Series, pattern: str) -> pl.Series:
    distinct = ids.unique()
    return ids.is_in(distinct.filter(distinct.cast(pl.String).str.contains(pattern)).implode())


def _tidied(table: Table) -> Table:
    """Without blank rows and repeated headers."""
    rows = table.cells.filter(pl.any_horizontal(pl.exclude("line", "file").is_not_null()))
    if table.names and all(rows[role].dtype in (pl.String, pl.Categorical) for role in table.names):
        is_header = pl.all_horizontal(  # files that were joined end to end repeat it
            (pl.col(role).eq_missing(name) | pl.col(role).eq_missing("\ufeff" + name))
            for role, name in table.names.items()
        )
        if repeats := rows.select(is_header.sum()).item():
            log.info("%s: %s of the header left out.", table.source, counted(repeats, "repeat"))
            rows = rows.filter(~is_header)
    return replace(table, cells=rows)


def _with_clock(table: Table) -> Table:
    """A date and its time of day, as one cell."""
    if CLOCK not in table.cells:
        return table
    day = as_text(table.cells["time"]).str.replace(r" 00:00:00(\.0+)?$", "")
    times = (day + " " + table.cells[CLOCK]).fill_null(day)
    return replace(table, cells=table.cells.with_columns(time=times).drop(CLOCK))


def _filled(table: Table, role: str) -> pl.Series:
    if len(empty := table.cells[role].is_null().arg_true()):
        problem = f"the {role} is empty ({counted(len(empty), 'such row')}). Fill it in, or remove the row."
        raise table.fault(empty[0], problem)
    return table.cells[role]


def _span(microseconds: pl.Series) -> str:
    """Nothing for small numbers, which give an order but no dates."""
    first, last = pl.Series([microseconds.min(), microseconds.max()]).cast(pl.Datetime("us")).dt.to_string("%F")
    return "" if last.startswith("1970-01") else f" ({first} to {last})"
