"""The one condition language, of `data.where`, `--where` and `data.value`: SQL on a table's own columns."""

import itertools
import re
from collections.abc import Callable, Container

import polars as pl

from lightrec.data.io.comparisons import as_number, compared
from lightrec.data.io.sql import Comparison, parsed, with_comparisons
from lightrec.data.io.types import MARKS, NEARLY_ALL, typed, without_placeholders
from lightrec.errors import LightrecError, counted, require, warn

_COMPARED_TEXT = r"""\b{}["`]?\s*(?:[<>=!]+|(?:NOT\s+)?BETWEEN)\s*'([^']*)'(?:\s+AND\s+'([^']*)')?"""
_TESTED_FOR_NULL = r"""\b{}["`]?\s+IS\b"""
_ISO_TIME = r"\d{4}(-\d\d(-\d\d( \d\d:\d\d(:\d\d)?)?)?)?"
_OUTCOME = "\x00outcome"


def columns_in(where: str | None, setting: str = "data.where") -> tuple[str, ...]:
    """Return the names of the columns that a condition or an expression reads."""
    example = (
        'expression, such as "Quantity * Price"' if setting == "data.value" else 'condition, such as "Quantity > 0"'
    )
    try:
        return () if where is None else tuple(dict.fromkeys(parsed(where).meta.root_names()))
    except pl.exceptions.PolarsError as error:
        raise LightrecError(f"{setting} is no SQL {example}: {error}") from error


def meets(
    where: str,
    table: pl.DataFrame,
    row_name: Callable[[int], str],
    setting: str,
    time_format: str | None = None,
    tagged: Container[str] = (),
) -> pl.Series:
    """Return whether each row meets a condition, or null where an empty cell leaves that open.

    Text has no types, so each column is read in the first way that makes sense of the condition.

    Args:
        table: The columns that the condition reads, each under the name that it uses. Others do no harm.
        row_name: Points a message at a row, as in "on line 3".
        tagged: The columns that are known to hold tags.
    """
    table, settled = table.with_columns(pl.selectors.float().fill_nan(None)), dict[str, pl.Series]()

    def replaced(of: Comparison) -> str:
        column = table[of.column]
        if (outcome := compared(column, of.relation, of.values, time_format, of.column in tagged)) is None:
            return str(of._replace(values=[as_number(value, column, of.relation) for value in of.values]))
        settled[name := f"comparison {len(settled)}"] = outcome
        return f'"{name}"'

    outcome = _evaluated(
        with_comparisons(where, replaced), table.with_columns(**settled), row_name, setting, time_format
    )
    require(outcome.dtype == pl.Boolean, f"{setting} must be true or false for each row, as {where} > 0 is.")
    return outcome


def amounts(
    value: str, table: pl.DataFrame, row_name: Callable[[int], str], setting: str, time_format: str | None = None
) -> pl.Series:
    """Return each row's finite value of an SQL expression, or else null. The other arguments are those of `meets`."""
    outcome = _evaluated(value, table, row_name, setting, time_format, in_floats=True)
    require(outcome.dtype.is_numeric(), f"{setting} must be a number for each row, as Quantity * UnitPrice is.")
    return (numbers := outcome.cast(pl.Float64)).set(~numbers.is_finite().fill_null(True), None)


def _evaluated(
    where: str,
    table: pl.DataFrame,
    row_name: Callable[[int], str],
    setting: str,
    time_format: str | None,
    in_floats: bool = False,
) -> pl.Series:
    problem, columns = "", [table[name] for name in columns_in(where)]
    floats = [pl.selectors.numeric().cast(pl.Float64)] * in_floats  # or cents / 100 would be rounded down
    for read in itertools.product(*(_readings(column, where, time_format) for column in columns)):
        try:
            rows = table.with_columns(read).with_columns(floats)
            outcome = rows.with_columns(parsed(where).alias(_OUTCOME))[_OUTCOME]
        except pl.exceptions.PolarsError as error:
            problem = problem or str(error).splitlines()[0]
            continue
        for text, values in zip(columns, read, strict=True):
            if values.dtype.is_numeric() and values.null_count() > text.null_count():
                _check_odd_cells(without_placeholders(text), values, row_name, setting, where)
        return outcome
    raise LightrecError(
        f"{setting} cannot be applied: {problem}. "
        "Put text in 'single quotes', and check that a column of numbers holds nothing else."
    )


def _readings(column: pl.Series, where: str, time_format: str | None) -> list[pl.Series]:
    """Return the ways to read a column, the likeliest first."""
    if column.dtype.is_temporal():
        return _as_times(column, column, where)
    if column.dtype != pl.String:
        return [column, column.cast(pl.String, strict=False)]
    filled = column.drop_nulls().unique()
    if filled.str.contains("(?i)^(true|false)$").all():
        return [column.str.to_lowercase() == "true", column]
    said = without_placeholders(filled).drop_nulls()

    def mapped(values: pl.Series) -> pl.Series:
        return column.replace_strict(said, values, default=None)

    if (numbers := numbers_in(said)).count() <= len(said) / 2 and len(said):
        for format in dict.fromkeys([time_format, None]):
            try:
                times = typed(said, "time", format)
            except LightrecError:
                continue
            return _as_times(mapped(times), column, where)
        require(  # as text, they would compare wrongly without a word
            not said.str.contains(r"^\d\d?[./-]\d\d?[./-]\d{4}\b").all(),
            f"The condition cannot tell the days from the months in {column.name}. Write them like 2024-03-31, or for "
            "a log, say which with --data.time_format.",
        )
    if len(said) and not numbers.count():
        return [column]
    as_numbers = [values := mapped(numbers)] + ([values.cast(pl.Float64)] if numbers.dtype.is_integer() else [])
    if numbers.has_nulls():  # the other cells may be codes, which an empty number must not stand for
        is_tested = re.search(_TESTED_FOR_NULL.format(re.escape(column.name)), where, re.I)
        if is_tested or values.count() < NEARLY_ALL * mapped(said).count():
            return [column, *as_numbers]
    return [*as_numbers, column]


def numbers_in(text: pl.Series) -> pl.Series:
    """Read numbers by the marks that fit most cells. Whole ones stay integers, since floats would merge long codes."""
    if not (integers := text.cast(pl.Int64, strict=False)).has_nulls():
        return integers
    best = typed(text, "number", MARKS[0])
    if best.has_nulls() or text.str.contains(",", literal=True).any():
        best, rival = sorted([best, typed(text, "number", MARKS[1])], key=pl.Series.null_count)
        if not rival.has_nulls() and len(rows := (best != rival).arg_true()):
            raise LightrecError(
                f"In {text.name}, {text[rows[0]]!r} may mark thousands or decimals, so it cannot be compared. "
                "Save the numbers without thousands marks, and with a decimal point."
            )
    return integers if integers.count() == best.count() else best


def _as_times(values: pl.Series, column: pl.Series, where: str) -> list[pl.Series]:
    """Return times, and also their ISO text, so that they compare with '2024-03-31' however they were spelt."""
    found = re.findall(_COMPARED_TEXT.format(re.escape(column.name)), where, re.I)
    compared = pl.Series(list(filter(None, itertools.chain(*found))), dtype=pl.String)
    if column.dtype == pl.String and without_placeholders(compared).has_nulls():  # as in shipped <> 'NULL'
        return [column]
    for text in compared:
        require(
            re.fullmatch(_ISO_TIME, text),
            f"The condition compares {column.name} with '{text}'. "
            "Write a time like '2024-03-31' or '2024-03-31 18:00:00'.",
        )
    times = values.cast(pl.Datetime("us"))
    has_clock = (times != times.dt.truncate("1d")).any()
    return [times, times.dt.to_string("%F %T" if has_clock else "%F")]


def _check_odd_cells(
    text: pl.Series, numbers: pl.Series, row_name: Callable[[int], str], setting: str, where: str
) -> None:
    """Count a few cells that are no numbers and so fail. Refuse more than a few, or any that might pass as empty."""
    if len(odd := (text.is_not_null() & numbers.is_null()).arg_true()):
        example = f"such as {text[odd[0]][:80]!r} {row_name(odd[0])}"
        problem = f"{setting} needs numbers in {text.name}, but it has {counted(len(odd), 'other cell')}, {example}."
        may_pass = re.search(
            rf"{_TESTED_FOR_NULL.format(re.escape(text.name))}(?!\s+NOT\s+NULL)|COALESCE|IFNULL", where, re.I
        )
        require(numbers.count() >= NEARLY_ALL * text.count() and not may_pass, problem)
        warn(f"{problem} Those meet no comparison.")
