"""From a table to events: a frame with the categorical columns `user` and `item`, and perhaps `time` and `weight`."""

import logging
import re
import warnings
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import partial

import numpy as np
import polars as pl

from lightrec.data.events import Part
from lightrec.data.io.cells import PAIR, as_days
from lightrec.data.io.columns import CLOCK, USUAL_NAMES
from lightrec.data.io.conditions import rows_where
from lightrec.data.io.tables import Table
from lightrec.data.io.values import SPREADSHEET_DAYS, parse_times, parse_weights, without_placeholders
from lightrec.errors import LightrecError, LightrecWarning, counted, require

log = logging.getLogger(__name__)

_SPREADSHEET_DAMAGE = r"^(\d[.,]\d+E\+\d\d|#(N/A|NAME\?|REF!|VALUE!|DIV/0!|NUM!))$"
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
    if cells.dtype == pl.String:
        cells = without_placeholders(cells)
        table = replace(table, cells=table.cells.with_columns(cells))
        if cells.head(1).str.contains(r"^\d[.,]\d{1,5}E\+\d\d$").any():
            problem = f"a spreadsheet seems to have rounded the time {cells[0]!r}, so that close ones now tie."
            remedy = "Export the log again, with its times as text."
            warnings.warn(str(table.fault(0, f"{problem} {remedy}")), LightrecWarning, stacklevel=2)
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
    if cells.dtype == pl.String and (times // 10**6).is_between(*SPREADSHEET_DAYS).all():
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


def warn_of_two_spellings(parts: Frames) -> None:
    """Of several exports, those that had empty cells often spell their whole numbers as floats."""
    for role in PAIR if parts else ():
        ids = pl.concat([events[role].unique().cast(pl.String) for events in parts.values()]).unique()
        whole = ids.filter(ids.str.ends_with(".0")).str.strip_suffix(".0")
        if len(both := whole.filter(whole.is_in(ids.implode())).sort()):
            message = (
                f"Ids are exact: '{both[0]}.0' and '{both[0]}' are two {role}s ({counted(len(both), 'such pair')})."
            )
            warnings.warn(f"{message} If they are one, spell them alike.", LightrecWarning, stacklevel=2)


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
    table = replace(table, cells=table.cells.filter(pl.any_horizontal(pl.exclude("line", "file").is_not_null())))
    names = {role: name for role, name in table.names.items() if re.search(r"[^\W\d]", name)}  # 0 and 1 may be ids
    if not names.keys() >= set(PAIR):
        return table

    def named(role: str, *among: str) -> pl.Series:
        return _is_among(table.cells[role], f"(?i)^({'|'.join(map(pl.escape_regex, among))})$").fill_null(False)

    # Files that were joined end to end repeat their header.
    is_header = named("user", *names.values()) & named("item", *names.values())
    if not is_header.any():
        return table
    if len(moved := (is_header & ~(named("user", names["user"]) & named("item", names["item"]))).arg_true()):
        raise table.fault(moved[0], "a header with the columns in another order. Give the files apart, in a folder.")
    log.info("%s: %s of the header left out.", table.source, counted(int(is_header.sum()), "repeat"))
    return replace(table, cells=table.cells.filter(~is_header))


def _with_clock(table: Table) -> Table:
    """A date and its time of day, as one cell."""
    if CLOCK not in table.cells:
        return table
    day = as_days(table.cells["time"])
    clock = table.cells[CLOCK].str.replace(r"^(\d\d?)(\d\d)(\d\d)?$", "$1:$2:$3").str.strip_suffix(":")
    times = (day + " " + clock).fill_null(day)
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
