"""The types of columns. A column of text has one spelling, which must fit every value in it."""

import re
from collections.abc import Callable
from contextlib import suppress
from typing import Literal

import polars as pl

from lightrec.errors import LightrecError, require

Type = Literal["id", "time", "weight", "number", "tags", "vector"]
Fault = Callable[[int, str], LightrecError]  # makes the error for a problem in a row

FLOAT = r"[-+]?\d*\.?\d+(?:[eE][-+]?\d+)?"
MARKS = (".,", ",.")  # the decimal mark, and then the one between thousands
NEARLY_ALL = 0.9  # the share of a column's cells that must fit its type, where the others count as empty
SPREADSHEET_DAYS = (30_000, 60_000)  # 1982 to 2064
DATES = (
    *("%Y-%m-%d", "%Y/%m/%d", "%d.%m.%Y", "%d/%m/%Y", "%m/%d/%Y", "%d-%m-%Y", "%m-%d-%Y"),
    *("%d.%m.%y", "%d/%m/%y", "%m/%d/%y", "%d %B %Y", "%d-%b-%Y", "%d-%b-%y", "%B %d, %Y", "%Y.%m.%d"),
    "%m %d, %Y",
)

_BLANK_MARKS = " '\u00a0\u202f\u2019"  # between thousands, in French and Swiss spelling
_SPREADSHEET_EPOCH = 25_569  # the day number of 1970-01-01
_TIMES_PER_PIECE = 2**19
_COMPACT = r"^(19|20)\d\d(0[1-9]|1[012])[0-3]\d([T _-]?[012]\d(:?[0-5]\d(:?[0-6]\d(\.\d+|\d{3})?)?)?Z?|\.0)?$"
_DAY_OR_MONTH_FIRST = r"^[0-3]?\d[/-][0-3]?\d[/-]\d\d+"
_ROUNDED = r"^\s*\d([.,]\d+)?[eE]\+\d\d\s*$"
_CLOCKS = (" %H:%M", " %H:%M:%S%.f", " %H:%M%#z", " %H:%M:%S%.f%#z", " %I:%M %p", " %I:%M:%S %p")
_PLACEHOLDER = (
    r"(?i)^(#?n[./]?a\.?|<na>|na[nt]|null|none|nil|unknown|missing|tb[ad]|[-+]?inf(inity)?"
    r"|#(value|ref|num|div/0)!|\\N|[-\u2013\u2014?.]+|\[\s*\]|0000-00-00( 00:00:00)?)$"
)


def typed(column: pl.Series, type: Type, spelling: str | None = None, fault: Fault | None = None) -> pl.Series:
    """Return a column's cells as values of one type, whether they are text or a frame's own values.

    Args:
        spelling: A time's format, or for a number, one of `MARKS` or `DATES`.
        fault: Reports an id, a time or a weight that cannot be read. Such a number is null instead.
    """
    fault = fault or (lambda row, problem: LightrecError(problem))
    match type:
        case "id":
            return _ids(column, fault)
        case "time":
            return parse_times(column, spelling, fault)
        case "weight":
            return _weights(column, fault)
        case "number":
            text = as_text(column).str.normalize("NFKC")  # full-width digits
            text = text.str.replace_all(r"^\p{Sc} ?| ?[\p{Sc}%]$", "")  # a currency's sign is passed over
            return _with_any_clock(text, spelling).cast(pl.Float64) if spelling in DATES else _numbers(text, spelling)
        case "tags":  # from a list, or from text such as a|b, a; b, a > b or ["a", "b"]
            if column.dtype.is_nested():
                return column.cast(pl.List(pl.String))
            pieces = as_text(column).str.extract_all(r"[^|;,>\[\]{}]+")
            return pieces.list.eval(pl.element().str.strip_chars(" '\"").replace("", None).drop_nulls())
        case "vector":
            lists = column if column.dtype.is_nested() else as_text(column).str.extract_all(FLOAT)
            return lists.cast(pl.List(pl.Float32), strict=False)


def as_text(column: pl.Series) -> pl.Series:
    """Return the cells as a delimited file would have them."""
    require(
        not column.dtype.is_nested(),
        f"The column {column.name} holds lists or records, where single values are needed.",
    )
    if column.dtype.is_float():  # one missing value turns a pandas column of whole numbers into floats
        return column.fill_nan(None).cast(pl.String).str.strip_suffix(".0")
    if column.dtype.is_decimal():
        return column.cast(pl.String).str.replace(r"\.0+$", "")
    if column.dtype in (pl.Object, pl.Duration):  # which polars does not cast
        return pl.Series(column.name, [None if cell is None else str(cell) for cell in column], pl.String)
    if column.dtype == pl.Binary:
        with suppress(pl.exceptions.PolarsError):
            if not column.cast(pl.String).str.contains(r"\p{Cc}").any():
                return column.cast(pl.String)
        return column.bin.encode("hex").str.replace(r"^(.{8})(.{4})(.{4})(.{4})(.{12})$", "$1-$2-$3-$4-$5")  # a UUID
    return column.cast(pl.String)


def compacted(times: pl.Series) -> pl.Series:
    """Return text that holds plain counts or plain ISO times alone in the type that a Parquet file would have."""
    if times.dtype != pl.String or times.has_nulls():
        return times
    if not (counts := times.cast(pl.Int64, strict=False)).has_nulls():
        return counts
    for format in ("%Y-%m-%d %H:%M:%S%.f", "%Y-%m-%dT%H:%M:%S%.f", "%Y-%m-%dT%H:%M:%S%.fZ", "%Y-%m-%d"):
        if not any(_microseconds(of, format).has_nulls() for of in (times.head(1), times)):
            return _microseconds(times, format).cast(pl.Datetime("us"))
    return times


def as_days(column: pl.Series) -> pl.Series:
    """Return the cells as text, without the midnight that spreadsheets and databases add to a date."""
    return as_text(column).str.replace(r"[ T]0?0:00(:00(\.0+)?)?(Z|\+00:00)?$", "")


def without_placeholders(column: pl.Series) -> pl.Series:
    """Turn `N/A`, `NULL`, `[]` and the like into null. Do not use it on ids or categories, where `NA` may be meant."""
    return column.set(column.str.contains(_PLACEHOLDER).fill_null(False), None) if column.dtype == pl.String else column


def share_matching(column: pl.Series, pattern: str) -> float:
    """Return the share of a column's filled cells that match a regular expression."""
    if column.dtype.is_nested() or not column.count():
        return 0
    return int(as_text(column).str.contains(pattern).sum()) / column.count()


def parse_times(column: pl.Series, format: str | None, fault: Fault) -> pl.Series:
    """Return times as microseconds since 1970. Those without a zone count as UTC."""
    if column.dtype in (pl.Date, pl.Datetime):
        return column.dt.epoch("us")
    if format is None and (unit := unix_unit(column)):
        return column.cast(pl.Int64) * unit
    text = as_text(column)
    if format == "spreadsheet":
        days = _complete(_numbers(text), text, "a spreadsheet's day number", fault)
        return ((days - _SPREADSHEET_EPOCH) * 86_400_000).round().cast(pl.Int64) * 1000
    if format is not None:
        return _complete(_in_format(text, format, fault), text, f"a time in the format {format}", fault)
    is_compact = text.str.contains(_COMPACT)
    if 2 * is_compact.sum() >= len(text):  # one bad date must not turn the others into counts since 1970
        digits = text.set(~is_compact, None).str.replace_all(r"\D", "").str.pad_end(20, "0").str.head(20)
        return _complete(_microseconds(digits, "%Y%m%d%H%M%S%6f"), text, "a date", fault)
    if text.head(1).str.contains(r"^-?\d+([.,]\d+)?([eE]\+?\d+)?$").all():
        return _complete(_epoch_microseconds(text, fault), text, "a number, as the first time is", fault)
    return _calendar_microseconds(text, fault)


def unix_unit(column: pl.Series) -> int | None:
    """Return the microseconds in the unit of whole numbers that are all Unix times from 1973 to 2030, or else None."""
    if column.dtype.is_integer() and column.count():
        least, most = column.to_frame().select(pl.all().min(), pl.all().max().alias("")).row(0)
        return next((unit for unit in (10**6, 10**3, 1) if 1e14 <= least * unit <= most * unit < 1.9e15), None)
    return None


def spelt_moment(time: int) -> str:
    """Spell microseconds since 1970 as a date and a time of day."""
    return pl.Series([time]).cast(pl.Datetime("us")).dt.to_string("%F %T%.f")[0]


def may_swap_days_and_months(column: pl.Series) -> bool:
    """Return whether a column holds dates such as 01/02/2024."""
    return column.dtype == pl.String and share_matching(column.head(100), _DAY_OR_MONTH_FIRST) > 0


def date_format(column: pl.Series) -> str | None:
    """Return which of `DATES` a column of dates such as 01/02/2024 has, if its cells tell the days from the months."""
    if not may_swap_days_and_months(column):
        return None
    days = column.str.extract(_DAY_OR_MONTH_FIRST, 0).drop_nulls().unique()
    fitting = [date for date in DATES if not _microseconds(days, date).has_nulls()]
    return fitting[0] if len(fitting) == 1 else None


def _ids(column: pl.Series, fault: Fault) -> pl.Series:
    if column.dtype.is_float():
        exact_below = 2.0 ** (53 if column.dtype == pl.Float64 else 24)
        if len(rounded := (column.fill_nan(None).abs() >= exact_below).arg_true()):
            problem = f"{column.name} holds floats, which round an id as long as {column[rounded[0]]:.0f}."
            raise fault(rounded[0], f"{problem} Save the ids as text or as integers.")
    text = as_text(column)
    if not column.dtype.is_integer() and len(rounded := text.str.contains(_ROUNDED).arg_true()):
        problem = f"a spreadsheet has rounded the id {text[rounded[0]]!r}, so that different ids would merge."
        raise fault(rounded[0], f"{problem} Export it again, with the ids stored as text.")
    return text


def _weights(column: pl.Series, fault: Fault) -> pl.Series:
    """Return finite floats, from numbers that all have the same marks, or from true and false."""
    if column.dtype in (pl.Boolean, pl.Float64) or column.dtype.is_integer():
        return _complete(_finite(column.cast(pl.Float64)), column, "a number", fault)
    text = as_text(column)
    if text.head(1).str.contains("(?i)^(true|false)$").all():
        truths = text.str.to_lowercase().replace_strict({"true": 1.0, "false": 0.0}, default=None)
        return _complete(truths, text, "true or false, as the first weight is", fault)
    if not text.str.contains(f"[,{_BLANK_MARKS}]").any():
        return _complete(_numbers(text), text, "a number", fault)
    readings = {marks: _numbers(text, marks) for marks in MARKS}
    doubt = "may mark thousands or decimals. Write it without the mark."
    return _one_reading(readings, text, "a number spelt as the others are", doubt, fault)


def _numbers(text: pl.Series, marks: str | None = None) -> pl.Series:
    """Return floats, and null for a cell that does not fit. Without `marks`, a point or a comma marks decimals."""
    if marks:
        between = f"[{marks[1]}{_BLANK_MARKS}]"
        fits = text.str.contains(rf"^[+-]?(\d*|[1-9]\d{{0,2}}({between}\d{{3}})+)([{marks[0]}]\d*)?([eE][+-]?\d+)?$")
        text = _only(text.str.replace_all(between, ""), fits)
    return _finite(text.str.replace(",", ".", literal=True).cast(pl.Float64, strict=False))


def _in_format(text: pl.Series, format: str, fault: Fault) -> pl.Series:
    if "%Z" in format and not re.search("%[:#]*z", format):
        is_utc = text.str.contains(r"\b(UTC|GMT|Z)\b") & ~text.str.contains(r"(UTC|GMT) ?[+-][0:]*[1-9]")
        if len(named := (~is_utc).arg_true()):
            problem = f"the zone in {text[named[0]]!r} has a name, which may stand for several offsets."
            raise fault(named[0], f"{problem} Save the times in UTC, or with offsets such as +01:00 for %z.")
    times = _microseconds(text, format.replace(".%f", "%.f"))  # Python's fraction of a second, as polars spells it
    if times.has_nulls() and not re.search("%-?[HIklTRXcrs+]", format):  # it only tells the days from the months
        return times.fill_null(_with_any_clock(text, format))
    return times


def _epoch_microseconds(text: pl.Series, fault: Fault) -> pl.Series:
    """Read numbers in the first of seconds, milli-, micro- and nanoseconds that puts them before the year 5000."""
    numbers = _numbers(text)
    largest = numbers.abs().to_frame("size").select(pl.max("size")).item() or 0
    per_second = next((unit for unit in (1, 1e3, 1e6) if largest < 1e11 * unit), 1e9)
    # Read in this unit, a date of our time in a larger one would fall in the first weeks of 1970.
    if per_second > 1 and len(larger := numbers.is_between(1e8, 4e6 * per_second).arg_true()):
        raise fault(larger[0], f"{text[larger[0]]!r} is not in the unit of {largest:.0f}. Give all times in one unit.")
    return (numbers * (1e6 / per_second)).round().cast(pl.Int64, strict=False)


def _calendar_microseconds(text: pl.Series, fault: Fault) -> pl.Series:
    pieces = [text.slice(start, _TIMES_PER_PIECE) for start in range(0, len(text), _TIMES_PER_PIECE)]
    first = text.head(1)
    dates = [date for date in DATES if all(set(re.sub("%.| ", "", date)) <= set(cell or "") for cell in first)]
    dates = [date for date in dates if not _with_any_clock(first, date).has_nulls()]  # which is far slower to tell
    readings = {date: pl.concat([_with_any_clock(piece, date) for piece in pieces]) for date in dates}
    doubt = "may be {} or {}. Say which with --data.time_format."
    return _one_reading(readings, text, "a time that lightrec can read (set --data.time_format)", doubt, fault)


def _with_any_clock(text: pl.Series, date: str) -> pl.Series:
    text = text.str.replace(r"(\d)T(\d)", "$1 $2").str.replace(r" (UTC|GMT)$", "Z").str.replace(r", (\d+:)", " $1")
    times = _microseconds(text, date)
    for clock in _CLOCKS if text.str.contains(":", literal=True).any() else ():
        if times.has_nulls():
            times = times.fill_null(_microseconds(text, date + clock))
    return times


def _microseconds(text: pl.Series, format: str) -> pl.Series:
    try:
        times = text.str.to_datetime(format, time_unit="us", strict=False).dt.epoch("us")
    except pl.exceptions.PolarsError as error:
        raise LightrecError(f"The time format {format!r} cannot be used: {str(error).splitlines()[0]}") from error
    return _only(times, times > -(10**16))  # %Y also accepts two digits, and would put 01/02/24 in antiquity


def _one_reading(readings: dict[str, pl.Series], text: pl.Series, expected: str, doubt: str, fault: Fault) -> pl.Series:
    """Return the values by the spelling that fits every cell. Refuse if none does, or if two that do disagree."""
    ranked = sorted(readings, key=lambda spelling: readings[spelling].null_count())
    best = _complete(readings[ranked[0]] if ranked else text.clear(len(text)), text, expected, fault)
    for rival in ranked[1:]:
        if not readings[rival].has_nulls() and len(rows := (readings[rival] != best).arg_true()):
            raise fault(rows[0], f"{text[rows[0]]!r} {doubt.format(ranked[0], rival)}")
    return best


def _complete(values: pl.Series, text: pl.Series, expected: str, fault: Fault) -> pl.Series:
    if len(unread := values.is_null().arg_true()):
        raise fault(unread[0], f"{text[unread[0]]!r} is not {expected}.")
    return values


def _finite(numbers: pl.Series) -> pl.Series:
    return _only(numbers, numbers.is_finite())


def _only(values: pl.Series, is_kept: pl.Series) -> pl.Series:
    return pl.select(pl.when(is_kept).then(values)).to_series()
