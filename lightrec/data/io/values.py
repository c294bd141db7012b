"""Times and weights from their cells. A column of text has one spelling, which must fit every value in it."""

import re
from collections.abc import Callable

import polars as pl

from lightrec.errors import LightrecError

Fault = Callable[[int, str], LightrecError]

_BLANK_MARKS = " '\u00a0\u202f\u2019"  # between thousands, in French and Swiss spelling
SPREADSHEET_DAYS = (30_000, 60_000)  # 1982 to 2064
_SPREADSHEET_EPOCH = 25_569  # the day number of 1970-01-01
_TIMES_PER_PIECE = 2**19
_ISO_DATE = "%Y-%m-%d"
_DATES = (
    *(_ISO_DATE, "%Y/%m/%d", "%d.%m.%Y", "%d/%m/%Y", "%m/%d/%Y", "%d-%m-%Y", "%m-%d-%Y"),
    *("%d.%m.%y", "%d/%m/%y", "%m/%d/%y", "%d %B %Y", "%d-%b-%Y", "%d-%b-%y", "%B %d, %Y", "%Y.%m.%d"),
)
SPELLINGS = (".,", ",.", *_DATES)
_COMPACT = r"^(19|20)\d\d(0[1-9]|1[012])[0-3]\d([T _-]?[012]\d(:?[0-5]\d(:?[0-6]\d(\.\d+|\d{3})?)?)?Z?|\.0)?$"
_NO_TIME = ["NULL", "null", "NA", "N/A", "NaT", "NaN", "nan", "None", "0000-00-00", "0000-00-00 00:00:00"]
_CLOCKS = ("", " %H:%M", " %H:%M:%S%.f", " %H:%M%#z", " %H:%M:%S%.f%#z", " %I:%M %p", " %I:%M:%S %p")


def parse_times(text: pl.Series, format: str | None, fault: Fault) -> pl.Series:
    """Microseconds since 1970, as int64. Times without a zone count as UTC."""
    if text.dtype.is_temporal():
        return text.dt.epoch("us")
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


def without_placeholders(times: pl.Series) -> pl.Series:
    """Null where a database, R or pandas wrote that there is no time."""
    return times.set(times.is_in(_NO_TIME), None) if times.dtype == pl.String else times


def parse_weights(text: pl.Series, fault: Fault) -> pl.Series:
    """Finite numbers, all with a decimal point or all with a decimal comma, and perhaps marks between the thousands.

    True and false are 1 and 0.
    """
    if text.dtype.is_float():
        return _complete(pl.select(pl.when(text.is_finite()).then(text)).to_series(), text, "a number", fault)
    if text.head(1).str.contains("(?i)^(true|false)$").all():
        truths = text.str.to_lowercase().replace_strict({"true": 1.0, "false": 0.0}, default=None)
        return _complete(truths, text, "true or false, as the first weight is", fault)
    if not text.str.contains(f"[,{_BLANK_MARKS}]").any():
        return _complete(_numbers(text), text, "a number", fault)
    readings = sorted((_with_marks(text, *marks) for marks in (".,", ",.")), key=pl.Series.null_count)
    _complete(readings[0], text, "a number spelt as the others are", fault)
    if not readings[1].has_nulls() and len(differing := (readings[0] != readings[1]).arg_true()):
        raise fault(differing[0], f"{text[differing[0]]!r} may mark thousands or decimals. Write it without the mark.")
    return readings[0]


def spelt_as(text: pl.Series, spelling: str) -> pl.Series:
    """Floats, by one of `SPELLINGS`: a pair of a decimal and a thousands mark, or a date's format. Null if unfit."""
    return _with_any_clock(text, spelling).cast(pl.Float64) if "%" in spelling else _with_marks(text, *spelling)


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


def _with_marks(text: pl.Series, decimal: str, thousands: str) -> pl.Series:
    between = f"[{thousands}{_BLANK_MARKS}]"
    fits = text.str.contains(rf"^[+-]?(\d*|[1-9]\d{{0,2}}({between}\d{{3}})+)([{decimal}]\d*)?([eE][+-]?\d+)?$")
    return pl.select(pl.when(fits).then(_numbers(text.str.replace_all(between, "")))).to_series()


def _numbers(text: pl.Series) -> pl.Series:
    numbers = text.str.replace(",", ".", literal=True).cast(pl.Float64, strict=False)
    return pl.select(pl.when(numbers.is_finite()).then(numbers)).to_series()


def _epoch_microseconds(text: pl.Series, fault: Fault) -> pl.Series:
    """Numbers as seconds, milli-, micro- or nanoseconds: the first unit that puts them before the year 5000."""
    numbers = _numbers(text)
    largest = numbers.abs().to_frame("size").select(pl.max("size")).item() or 0
    per_second = next((unit for unit in (1, 1e3, 1e6) if largest < 1e11 * unit), 1e9)
    # Read in this unit, a date of our time in a larger one would fall in the first weeks of 1970.
    if per_second > 1 and len(larger := numbers.is_between(1e8, 4e6 * per_second).arg_true()):
        raise fault(larger[0], f"{text[larger[0]]!r} is not in the unit of {largest:.0f}. Give all times in one unit.")
    return (numbers * (1e6 / per_second)).round().cast(pl.Int64, strict=False)


def _calendar_microseconds(text: pl.Series, fault: Fault) -> pl.Series:
    pieces = [text.slice(start, _TIMES_PER_PIECE) for start in range(0, len(text), _TIMES_PER_PIECE)]
    readings = {
        date: pl.concat([_with_any_clock(piece, date) for piece in pieces])
        for date in _DATES
        if not _with_any_clock(text.head(1), date).has_nulls()
    }
    ranked = sorted(readings, key=lambda date: readings[date].null_count())
    best = readings[ranked[0]] if ranked else text.clear(len(text))
    _complete(best, text, "a time that lightrec can read (set --data.time_format)", fault)
    for rival in ranked[1:]:
        if not readings[rival].has_nulls() and not readings[rival].equals(best):
            row = (readings[rival] != best).arg_true()[0]
            raise fault(row, f"{text[row]!r} may be {ranked[0]} or {rival}. Say which with --data.time_format.")
    return best


def _with_any_clock(text: pl.Series, date: str) -> pl.Series:
    text = text.str.replace(r"(\d)T(\d)", "$1 $2").str.replace(r" (UTC|GMT)$", "Z").str.replace(r", (\d+:)", " $1")
    times = _microseconds(text, date)
    for clock in _CLOCKS[1:]:
        if times.has_nulls():
            times = times.fill_null(_microseconds(text, date + clock))
    return times


def _microseconds(text: pl.Series, format: str) -> pl.Series:
    try:
        times = text.str.to_datetime(format, time_unit="us", strict=False).dt.epoch("us")
    except pl.exceptions.PolarsError as error:
        raise LightrecError(f"The time format {format!r} cannot be used: {str(error).splitlines()[0]}") from error
    # %Y also accepts two digits, which would read 01/02/24 as a day in antiquity.
    return pl.select(pl.when(times > -(10**16)).then(times)).to_series()


def _complete(values: pl.Series, text: pl.Series, expected: str, fault: Fault) -> pl.Series:
    if values.has_nulls():
        row = values.is_null().arg_true()[0]
        raise fault(row, f"{text[row]!r} is not {expected}.")
    return values
