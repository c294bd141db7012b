"""`data.where`: an SQL condition on a table's own columns."""

import itertools
import logging
import re
from contextlib import suppress
from dataclasses import replace

import polars as pl

from lightrec.data.io.columns import OTHER
from lightrec.data.io.tables import Table
from lightrec.data.io.values import parse_times, parse_weights
from lightrec.errors import LightrecError, counted, require

log = logging.getLogger(__name__)

_COMPARED_TEXT = r"""\b{}["`]?\s*(?:[<>=!]+|(?:NOT\s+)?BETWEEN)\s*'([^']*)'(?:\s+AND\s+'([^']*)')?"""
_ISO_TIME = r"\d{4}(-\d\d(-\d\d( \d\d:\d\d(:\d\d)?)?)?)?"


def columns_in(where: str | None, setting: str = "data.where") -> tuple[str, ...]:
    try:
        return () if where is None else tuple(dict.fromkeys(pl.sql_expr(where).meta.root_names()))
    except pl.exceptions.PolarsError as error:
        raise LightrecError(f'{setting} is no SQL condition, such as "Quantity > 0": {error}') from error


def rows_where(table: Table, where: str, time_format: str | None) -> Table:
    columns = [table.cells[OTHER + name].rename(name) for name in columns_in(where)]
    is_kept = meets(where, columns, len(table.cells), time_format, table.source)
    require(is_kept.any(), f"{table.source}: no row meets the condition {where}.")
    kept = table.cells.filter(is_kept).drop(OTHER + column.name for column in columns)
    log.info("%s: %s left out by the condition %s.", table.source, counted(len(is_kept) - len(kept), "row"), where)
    if undecided := is_kept.null_count():
        empty = next((column.name for column in columns if column.has_nulls()), "COLUMN")
        log.info("An empty cell left out %s. To keep such rows, add OR %s IS NULL.", f"{undecided:,}", empty)
    return replace(table, cells=kept)


def meets(
    where: str, columns: list[pl.Series], rows: int, time_format: str | None, source: str, setting: str = "data.where"
) -> pl.Series:
    """For each row. Text has no types, so each column is read in the first way that makes sense of the condition."""
    readings = [_readings(column, time_format) for column in columns]
    for column, *_ in readings:
        if column.dtype.is_temporal():
            _require_iso_times(column.name, where)
    problem = ""
    for typed in itertools.product(*readings):
        try:
            frame = pl.DataFrame([pl.repeat(True, rows, eager=True).alias(OTHER), *typed])
            outcome = frame.with_columns(pl.sql_expr(where).alias(OTHER))[OTHER]
        except pl.exceptions.PolarsError as error:
            problem = problem or str(error).splitlines()[0]
            continue
        require(outcome.dtype == pl.Boolean, f"{setting} must be true or false for each row, as {where} > 0 is.")
        return outcome
    raise LightrecError(
        f"{setting} cannot be applied to {source}: {problem}. "
        "Put text in 'single quotes', and check that a column of numbers holds nothing else."
    )


def _require_iso_times(name: str, where: str) -> None:
    """Times are compared with quoted text as ISO text, so another spelling would compare wrongly without a word."""
    for text in filter(None, itertools.chain(*re.findall(_COMPARED_TEXT.format(re.escape(name)), where, re.I))):
        require(
            re.fullmatch(_ISO_TIME, text),
            f"The condition compares {name} with '{text}'. Write a time like '2024-03-31' or '2024-03-31 18:00:00'.",
        )


def _readings(column: pl.Series, time_format: str | None) -> list[pl.Series]:
    if column.dtype.is_temporal():
        return _as_times(column.cast(pl.Datetime("us")))
    if column.dtype != pl.String:
        return [column, column.cast(pl.String, strict=False)]
    filled = column.drop_nulls().unique()

    def mapped(values: pl.Series) -> pl.Series:
        return column.replace_strict(filled, values, default=None)

    if filled.str.contains("(?i)^(true|false)$").all():
        return [column.str.to_lowercase() == "true", column]
    if not (integers := filled.cast(pl.Int64, strict=False)).has_nulls():
        return [mapped(integers), mapped(integers).cast(pl.Float64), column]
    with suppress(LightrecError):
        return [mapped(parse_weights(filled, _unnamed)), column]
    if filled.cast(pl.Float64, strict=False).count() > len(filled) / 2:  # numbers, with odd cells among them
        return [column]
    for format in dict.fromkeys([time_format, None]):
        with suppress(LightrecError):
            return _as_times(mapped(parse_times(filled, format, _unnamed)).cast(pl.Datetime("us")))
    require(  # as text, they would compare wrongly without a word
        not filled.str.contains(r"^\d\d?[./-]\d\d?[./-]\d{4}\b").all(),
        f"data.where cannot tell the days from the months in {column.name}. Say which with --data.time_format.",
    )
    return [column]


def _as_times(times: pl.Series) -> list[pl.Series]:
    """As ISO text too, so that they compare with '2024-03-31' however they were spelt."""
    has_clock = (times != times.dt.truncate("1d")).any()
    return [times, times.dt.to_string("%F %T" if has_clock else "%F")]


def _unnamed(row: int, problem: str) -> LightrecError:
    return LightrecError(problem)
