"""What a table's first rows say about it, where its names say too little."""

import re
from collections.abc import Sequence
from contextlib import suppress

import polars as pl

from lightrec.data.io.cells import as_days, as_text
from lightrec.data.io.columns import USUAL_NAMES, words_of
from lightrec.data.io.values import SPREADSHEET_DAYS, parse_times, without_placeholders
from lightrec.errors import LightrecError

SAMPLE_ROWS = 200

_TIME_WORDS = re.compile(r"date|time|stamp|datum|zeit|fecha|^(at|on|ts|dt|day|when|epoch|data|tag)$")
_ORDER_WORDS = {"time", "date", "day", "timestamp", "step", "ts", "dt", "at", "datum"}
_CLOCK_WORDS = {"time", "clock", "hour", "zeit", "uhrzeit", "hora"}
_NOT_THE_EVENTS = re.compile(r"birth|dob|sign|regist|join|releas|publish|expir|updat|modif|ship|deliver|export|launch")
_HEADER_WORDS = {
    *("id", "no", "nr", "num", "number", "name", "code", "key", "source", "target", "buyer", "kunde", "artikel"),
    *USUAL_NAMES["user"],
    *USUAL_NAMES["item"],
}
_NUMBERED = r"(?i)(col|column|field|_c)[ _]?\d+"  # the names that tools give to columns without any
_DATE = r"^(\d{4}[./-]\d\d?[./-]\d\d?|\d\d?[./-]\d\d?[./-]\d{4})\b"
_LETTER = r"[^\W\d]"
_PLAUSIBLE = (631_152_000 * 10**6, 4_102_444_800 * 10**6)  # 1990 to 2100


def time_columns(sample: pl.DataFrame, time_format: str | None) -> tuple[list[str], str | None]:
    """The columns whose values may be times, and the one among them whose name also says so, if only one does."""
    sample = pl.DataFrame([without_placeholders(column) for column in sample])
    names = {name: words_of(name) for name in sample.columns}
    named = [name for name in names if any(map(_TIME_WORDS.search, names[name]))]
    dated = [
        name
        for name in names
        if _holds_dates(sample[name], time_format) or (name in named and _is_within(sample[name], *SPREADSHEET_DAYS))
    ]
    likely = [name for name in dated if name in named and not any(map(_NOT_THE_EVENTS.search, names[name]))]
    # A count of days or steps may be an order, and a time may be oddly spelt, but so may a duration look.
    possible = [
        name
        for name in names
        if _share(sample[name], r"\d" if _ORDER_WORDS.intersection(names[name]) else _DATE) > 1 / 2
    ]
    return list(dict.fromkeys(dated + possible)), likely[0] if len(likely) == 1 else None


def is_clock_of(name: str, date: str) -> bool:
    """By their names: `time` goes with any date, and `order_time` with `order_date`, but `watch_time` with neither."""
    words = set(words_of(name))
    return bool(words & _CLOCK_WORDS) and words - _CLOCK_WORDS <= {*words_of(date), "of", "day"}


def holds_clocks(column: pl.Series) -> bool:
    return _all_match(column, r"^\d\d?:\d\d(:\d\d(\.\d+)?)?(\s?[AaPp][Mm]|Z| UTC| ?[+-]\d\d(:?\d\d)?)?$")


def may_hold_clocks(column: pl.Series) -> bool:
    """Beside a date, `0930` and `093000` are clocks too, and so may the later cells of an empty column be."""
    is_empty = column.dtype == pl.String and not column.count()
    return is_empty or holds_clocks(column) or _all_match(column, r"^([01]\d|2[0-3])[0-5]\d([0-5]\d)?$")


def is_within_a_day(column: pl.Series) -> bool:
    """Whether a column called `time` is too small for a count since 1970: it may hold hours, or a day's seconds."""
    return is_clock_of(column.name, "") and (not column.count() or _is_within(column, 0, 240_000))


def holds_days(column: pl.Series) -> bool:
    """Whether its times are dates without a clock."""
    days = as_days(column)
    return days.str.contains(r"\d[./-]\d+[./-]|[A-Za-z]|^\d{8}$").all() and not days.str.contains(":").any()


def is_header(first: Sequence[str], sample: pl.DataFrame, id_columns: Sequence[int]) -> bool:
    """Whether a first row holds names, though unusual ones. `sample` has the rows below it."""
    if not all(re.search(_LETTER, cell) for cell in first if cell):
        return False
    if any(first[place] in sample.to_series(place).drop_nulls().to_list() for place in id_columns):
        return False

    def stands_out(name: str, column: pl.Series) -> bool:
        # One row says little, unless it has a plain number.
        return bool(name) and not re.search(r"\d", name) and _all_match(column, r"\d" if len(sample) > 1 else r"^\d+$")

    def is_name(cell: str) -> bool:
        is_worded = _HEADER_WORDS.intersection(words_of(cell)) and not re.search(r"\d", cell)
        return bool(is_worded or re.fullmatch(_NUMBERED, cell))

    # Above numbers, `A7` and `85123A` are ids, but `V1` and `V2` are names.
    have_one_stem = len({first[place].rstrip("0123456789") for place in id_columns}) == 1 < len(id_columns)
    above_numbers = have_one_stem and all(_all_match(sample.to_series(place), r"^\d+$") for place in id_columns)
    are_names = len(sample) > 1 and all(is_name(first[place]) for place in id_columns)
    return are_names or above_numbers or any(map(stands_out, first, sample))


def _holds_dates(column: pl.Series, time_format: str | None) -> bool:
    if column.dtype in (pl.Date, pl.Datetime):
        return True
    if (column.dtype != pl.String and not column.dtype.is_numeric()) or not column.count():
        return False
    cells = column.drop_nulls().cast(pl.String)
    if cells.str.contains(r"^\d\d?[./-]\d\d?[./-](19|20)?\d\d\b").all():  # perhaps with days and months in doubt
        return True
    with suppress(LightrecError):
        return parse_times(cells, time_format, lambda *_: LightrecError()).is_between(*_PLAUSIBLE).all()
    return False


def _is_within(column: pl.Series, low: float, high: float) -> bool:
    if not _all_match(column, r"^\d+([.,]\d+)?$"):
        return False
    return as_text(column).str.replace(",", ".").cast(pl.Float64, strict=False).is_between(low, high).all()


def _all_match(column: pl.Series, pattern: str) -> bool:
    return _share(column, pattern) == 1


def _share(column: pl.Series, pattern: str) -> float:
    """Of its filled cells, that match."""
    if column.dtype.is_nested() or not column.count():
        return 0
    return int(as_text(column).str.contains(pattern).sum()) / column.count()
