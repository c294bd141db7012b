"""From a table to events: a frame with the categorical columns `user` and `item`, and perhaps others by role."""

import logging
import re
from contextlib import suppress
from dataclasses import replace

import numpy as np
import polars as pl

from lightrec.data.events import Part
from lightrec.data.ids import Ids
from lightrec.data.io.conditions import columns_in, meets
from lightrec.data.io.open import Table
from lightrec.data.io.roles import CLOCK, ID_ROLES, OTHER, PAIR
from lightrec.data.io.strays import are_stray, tidy_ids, without_no_times
from lightrec.data.io.types import (
    NEARLY_ALL,
    SPREADSHEET_DAYS,
    as_days,
    as_text,
    share_matching,
    typed,
)
from lightrec.data.types import step_of
from lightrec.errors import LightrecError, counted, warn

log = logging.getLogger(__name__)

SESSION = "session:"
Frames = dict[Part, pl.DataFrame]


class NoRows(LightrecError):
    """No row of a table is an event."""


def complete_rows(
    table: Table, where: str | None, time_format: str | None, known: dict[str, Ids] | None = None
) -> Table:
    """Keep the rows that meet the condition, and have an item and either a user or a session.

    Args:
        known: The users and items of the log that the table continues. A few rows cannot tell what is usual.
    """
    table = _with_clock(_tidied(table))
    for role in (role for role in ID_ROLES if role in table.cells):
        table = table.with_column(role, tidy_ids(table.cells[role], (known or {}).get(role)))
    if where is not None:
        with suppress(LightrecError):  # the rows that are left out may settle how the dates are spelt
            table = table if known else with_times(table, time_format)
        table = _rows_where(table, where, time_format)
    rows = table.cells
    if "session" in rows:  # the prefix keeps an invoice's number apart from a customer's
        guests = (SESSION + pl.col("session")).cast(pl.Categorical)
        rows = rows.with_columns(pl.col("user").fill_null(guests)).drop("session")
    if len(left_out := (rows["user"].is_null() | rows["item"].is_null()).arg_true()):
        count, first = counted(len(left_out), "row"), row_name(rows, left_out[0])
        warn(f"{table.source}: {count} without a user or an item left out, first {first}.")
    if len(left_out) == len(rows):
        raise NoRows(f"{table.source} holds no interactions: no row has a user and an item.")
    return replace(table, cells=rows.drop_nulls(PAIR))


def with_times(table: Table, time_format: str | None, allows_blanks: bool = False) -> Table:
    """Read the table's times, if it has any. A row whose time is empty or stray counts as the oldest.

    Args:
        allows_blanks: Whether more than a tenth of the rows may be such.
    """
    if "time" not in table.cells:
        return table
    if allows_blanks and not without_no_times(table.cells["time"]).count():
        return table.without("time")
    times = given_times(table, time_format)
    times = times.set(are_stray(times).fill_null(False), None)
    if len(untimed := times.is_null().arg_true()):
        cell, count = table.cells["time"][untimed[0]], counted(len(untimed), "row")
        told = "is empty" if cell is None else f"{str(cell)!r} is a placeholder, or far from all the others"
        problem = f"the time {told} ({count} without a real time)."
        if not allows_blanks and times.count() < max(int(NEARLY_ALL * len(times)), 2):
            raise table.fault(untimed[0], f"{problem} Fill it in, or remove the row.")
        fate = "are left out" if table.drops_untimed else "count as the oldest"
        log.info("%s", table.fault(untimed[0], f"{problem} Such rows {fate}."))
        times = times if table.drops_untimed else times.fill_null(strategy="min")
    if not table.cells["time"].dtype.is_temporal() and (times // 10**6).is_between(*SPREADSHEET_DAYS).all():
        advice = "If they are a spreadsheet's day numbers, and days matter, add --data.time_format spreadsheet."
        log.info("%s: the times give only an order. %s", table.source, advice)
    return replace(table, cells=table.cells.with_columns(time=times.cast(pl.Datetime("us"))).drop_nulls("time"))


def given_times(table: Table, time_format: str | None) -> pl.Series:
    """Return a table's times in microseconds, with null for a cell that holds none."""
    _refuse_rounded_times(table.cells["time"], table)
    cells = without_no_times(table.cells["time"])
    filled = cells.fill_null(strategy="backward").fill_null(strategy="forward")
    return typed(_filled(filled, table), "time", time_format, table.fault).set(cells.is_null(), None)


def needs_no_weight(type_: str) -> bool:
    """Say whether a type's name plainly stands for something other than a purchase."""
    return step_of(type_) not in ("purchase", None)


def with_weights(table: Table) -> Table:
    """Read the table's weights, if it has any."""
    if "weight" not in table.cells:
        return table
    if "type" in table.cells:  # a view needs no quantity
        names, weights = as_text(table.cells["type"]), table.cells["weight"]
        is_weightless = names.is_in([name for name in names.drop_nulls().unique() if needs_no_weight(name)])
        one = pl.lit(1).cast(weights.dtype)
        table = table.with_column(
            "weight", pl.select(pl.when(is_weightless & weights.is_null()).then(one).otherwise(weights)).to_series()
        )
    return table.with_column("weight", typed(_filled(table.cells["weight"], table), "weight", fault=table.fault))


def events_of(table: Table) -> tuple[pl.DataFrame, int]:
    """Say what a table of complete, typed rows holds, and return its events and the number of their distinct pairs."""
    rows = table.cells.with_columns(pl.col(pl.Datetime).dt.epoch("us"))
    if "type" in rows:
        rows = rows.with_columns(as_text(rows["type"]).str.to_lowercase().cast(pl.Categorical))
    named = [role for role in ("user", "item", "session", "order", "type", "weight", "time") if role in table.names]
    account = "".join(f", {role}s from {table.names[role]!r}" for role in named)
    if "time" in table.names and len(rows):
        account += (f" and {table.names[CLOCK]!r}" if CLOCK in table.names else "") + _span(rows["time"])
    if repeats := len(rows) - count_pairs(rows):
        account += f"; {counted(repeats, 'repeat')} merged" * ("type" not in rows)
    log.info("%s: %s%s.", table.source, counted(len(rows), "row"), account)
    return rows.drop("line", "file", strict=False), len(rows) - repeats


def merge_repeats(events: pl.DataFrame) -> pl.DataFrame:
    """Return an edge for each (user, item) pair, in order of appearance, with its earliest time and summed weight."""
    if count_pairs(events) == len(events):
        return events
    merges = {"time": pl.min("time"), "weight": pl.sum("weight")}
    return events.group_by(PAIR, maintain_order=True).agg(merge for name, merge in merges.items() if name in events)


def count_pairs(events: pl.DataFrame) -> int:
    """Count the distinct (user, item) pairs. Sorting takes a fraction of the time and memory of a hash table."""
    keys = events["user"].to_physical().to_numpy().astype(np.int64)
    keys <<= 32
    keys |= events["item"].to_physical().to_numpy()
    keys.sort()
    return min(len(keys), 1) + int(np.count_nonzero(keys[1:] != keys[:-1]))


def _rows_where(table: Table, where: str, time_format: str | None) -> Table:
    rows = table.cells
    columns = rows.select(pl.col("line").alias(OTHER), *(rows[OTHER + name].alias(name) for name in columns_in(where)))
    is_kept = meets(where, columns, lambda row: row_name(rows, row), f"{table.source}: data.where", time_format)
    if not is_kept.any():
        raise NoRows(f"{table.source}: no row meets the condition {where}.")
    kept = rows.filter(is_kept).drop(pl.selectors.starts_with(OTHER))
    log.info("%s: %s left out by the condition %s.", table.source, counted(len(rows) - len(kept), "row"), where)
    if undecided := is_kept.null_count():
        empty = next((column.name for column in columns if column.has_nulls()), "COLUMN")
        log.info("An empty cell left out %s. To keep such rows, add OR %s IS NULL.", f"{undecided:,}", empty)
    return replace(table, cells=kept)


def row_name(rows: pl.DataFrame, row: int) -> str:
    return f"on line {rows['line'][row]}" + (f" of {rows['file'][row]}" if "file" in rows else "")


def _is_among(ids: pl.Series, pattern: str) -> pl.Series:
    distinct = ids.unique()
    return ids.is_in(distinct.filter(distinct.cast(pl.String).str.contains(pattern)).implode())


def _tidied(table: Table) -> Table:
    """Leave out blank rows and repeated headers."""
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
    """Join each date and its time of day into one cell."""
    if CLOCK not in table.cells:
        return table
    day = as_days(table.cells["time"])
    clock = as_text(table.cells[CLOCK]).str.replace(r"^(\d\d?)(\d\d)(\d\d)?$", "$1:$2:$3").str.strip_suffix(":")
    times = (day + " " + clock).fill_null(day)
    return replace(table, cells=table.cells.with_columns(time=times).drop(CLOCK))


def _refuse_rounded_times(times: pl.Series, table: Table) -> None:
    # float32 is too short for large whole numbers, and for the clock in a spreadsheet's day numbers.
    if times.dtype == pl.Float32 and (times.abs() >= (2**24 if (times == times.floor()).all() else 2**14)).any():
        problem = f"{table.names['time']} holds float32, which has rounded times, so that close ones now tie."
        raise LightrecError(f"{table.source}: {problem} Save them as integers or dates.")
    if share_matching(times.head(1), r"^\d[.,]\d{1,5}E\+\d\d$"):
        problem = f"a spreadsheet seems to have rounded the time {times[0]!r}, so that close ones now tie."
        raise table.fault(0, f"{problem} Export the log again, with its times as text.")


def _filled(cells: pl.Series, table: Table) -> pl.Series:
    if len(empty := cells.is_null().arg_true()):
        problem = f"the {cells.name} is empty ({counted(len(empty), 'such row')}). Fill it in, or remove the row."
        raise table.fault(empty[0], problem)
    return cells


def _span(microseconds: pl.Series) -> str:
    """Describe the first and the last day, unless the times are small numbers that give only an order."""
    first, last = pl.Series([microseconds.min(), microseconds.max()]).cast(pl.Datetime("us")).dt.to_string("%F")
    return "" if last.startswith("1970-01") else f" ({first} to {last})"
