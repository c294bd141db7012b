"""Comparing a column with written values as people mean it: times by the whole day, numbers as numbers, and tags."""

import operator
import re
from collections.abc import Sequence
from contextlib import suppress
from datetime import datetime
from functools import reduce
from typing import Any

import polars as pl

from lightrec.data.io.strays import FIRST_DATE, without_no_times
from lightrec.data.io.types import MARKS, as_text, share_matching, typed, without_placeholders
from lightrec.errors import LightrecError, require

_OPERATORS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}
_TIME = r"(\d{4})(?:-(\d\d)(?:-(\d\d)(?:[ T](\d\d):(\d\d)(?::(\d\d))?Z?)?)?)?"
_NUMBER = r"[-+]?(0|[1-9]\d*)(\.\d+)?"  # without the leading zeros of a code
_OFFSET = r"(:\d\d(?:\.\d+)?) ?[+-]\d\d(?::?\d\d)?$"
_SOME = 0.1  # of a column's cells

Value = str | int | float


def compared(
    column: pl.Series, relation: str, values: Sequence[Value], time_format: str | None = None, has_tags: bool = False
) -> pl.Series | None:
    """Return whether each cell stands in this relation to any of the values, or None if plain SQL is right.

    Args:
        relation: One of <, <=, =, >= and >.
        has_tags: Whether the cells are known to hold tags, which those with a bar or a list do in any case.
    """
    texts = [str(value) for value in values]
    if relation == "=" and (has_tags or column.dtype.is_nested() or share_matching(column, r"\|") >= _SOME):
        return _has_any(column, texts)
    if relation == "=" and share_matching(column, r"\|"):  # too few to change what the other cells mean
        return _has_any(column, texts).zip_with(as_text(column).str.contains(r"\|"), as_text(column).is_in(texts))
    if (times := _times(column, values, time_format)) is not None:
        outcomes = (_within(times, relation, *_period(str(value), column.name)) for value in values)
        return reduce(operator.or_, outcomes)
    return None


def as_number(value: Value, column: pl.Series, relation: str) -> Value:
    """Return the number that a text spells, where it is set against numbers, and else the value itself."""
    if not isinstance(value, str) or not re.fullmatch(_NUMBER, value) or column.dtype.is_nested():
        return value
    said = without_placeholders(as_text(column)).drop_nulls().unique()
    numbers = max(typed(said, "number", marks).count() for marks in MARKS)
    are_codes = numbers < len(said) or said.str.contains(r"^0\d").any()
    is_numeric = column.dtype.is_numeric() or (numbers > len(said) / 2 and (relation != "=" or not are_codes))
    return (float(value) if "." in value else int(value)) if is_numeric else value


def _has_any(column: pl.Series, wanted: list[str]) -> pl.Series:
    tags = typed(column, "tags").list.eval(pl.element().str.to_lowercase().is_in([of.lower() for of in wanted]))
    return tags.list.any() if column.dtype.is_nested() else tags.list.any() | as_text(column).is_in(wanted)


def _times(column: pl.Series, values: Sequence[Value], time_format: str | None) -> pl.Series | None:
    """Return a column in microseconds, if it and the values that it is set against show it to hold times."""
    if column.dtype in (pl.Date, pl.Datetime):
        return column.dt.epoch("us")
    if column.dtype.is_nested() or column.dtype.is_temporal() or not (cells := without_no_times(column)).count():
        return None
    said, texts = cells.drop_nulls().unique(), pl.Series([str(value) for value in values])
    are_numbers = share_matching(said, r"^-?\d+([.,]\d+)?([eE][-+]?\d+)?$") > 0.5
    if without_placeholders(texts).has_nulls() or (are_numbers and not texts.str.contains(r"\d[-/]\d").any()):
        return None
    is_local = said.dtype == pl.String and not texts.str.ends_with("Z").any()  # a day is that of the cell's own clock
    clocks = said.str.replace(_OFFSET, "$1") if is_local else said
    for format in dict.fromkeys([time_format, None]):
        with suppress(LightrecError):
            if 2 * ((times := typed(clocks, "time", format)) >= FIRST_DATE).sum() > len(said) or not are_numbers:
                return cells.replace_strict(said, times, default=None)
    require(not are_numbers, f"The condition compares {column.name} with a date, but its numbers are no dates.")
    return None


def _period(text: str, name: str) -> tuple[int, int]:
    """Return the first microsecond of a year, a month, a day or a moment, and the first one after it."""
    parts: list[Any] = (
        [int(of) for of in match.groups() if of] if (match := re.fullmatch(_TIME, text)) else [0]
    )  # no year
    try:
        start = pl.Series([datetime(*parts, *[1] * (3 - len(parts)))])
    except ValueError:
        raise LightrecError(
            f"The condition compares {name} with {text!r}. Write a time like '2024-03-31' or '2024-03-31 18:00:00'."
        ) from None
    end = start.dt.offset_by({1: "1y", 2: "1mo", 3: "1d"}.get(len(parts), "1us"))
    return start.dt.epoch("us")[0], end.dt.epoch("us")[0]


def _within(times: pl.Series, relation: str, start: int, end: int) -> pl.Series:
    if relation == "=":
        return times.is_between(start, end, closed="left")
    return _OPERATORS[relation](times, start if relation in ("<", ">=") else end - 1)
