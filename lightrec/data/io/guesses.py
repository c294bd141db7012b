"""What a table's first rows say about it, where its names say too little."""

import re
from collections.abc import Sequence
from contextlib import suppress

import polars as pl

from lightrec.data.io.columns import USUAL_NAMES, words_of
from lightrec.data.io.values import parse_times
from lightrec.errors import LightrecError

SAMPLE_ROWS = 200

_TIME_WORDS = re.compile(r"date|time|stamp|datum|zeit|fecha|^(at|on|ts|dt|day|when|epoch|data|tag)$")
_ORDER_WORDS = {"time", "date", "day", "timestamp", "step"}
_CLOCK_WORDS = {"time", "clock", "hour", "zeit", "uhrzeit", "hora"}
_NOT_THE_EVENTS = re.compile(r"birth|dob|sign|regist|join|releas|publish|expir|updat|modif|ship|deliver|export|launch")
_HEADER_WORDS = {"id", "no", "nr", "num", "number", "name", "code", "key", *USUAL_NAMES["user"], *USUAL_NAMES["item"]}
_PLAUSIBLE = (631_152_000 * 10**6, 4_102_444_800 * 10**6)  # 1990 to 2100


def time_columns(sample: pl.DataFrame, time_format: str | None) -> tuple[list[str], str | None]:
    """The columns whose values may be times, and the one among them whose name also says so, if only one does."""
    names = {name: words_of(name) for name in sample.columns}
    dated = [name for name in names if _holds_dates(sample[name], time_format)]
    likely = [
        name
        for name in dated
        if any(map(_TIME_WORDS.search, names[name])) and not any(map(_NOT_THE_EVENTS.search, names[name]))
    ]
    # A count of days or steps may be an order, but so may a duration look.
    counts = [name for name in names if _ORDER_WORDS.intersection(names[name]) and _holds_numbers(sample[name])]
    return list(dict.fromkeys(dated + counts)), likely[0] if len(likely) == 1 else None


def is_clock_of(name: str, date: str) -> bool:
    """By their names: `time` goes with any date, and `order_time` with `order_date`, but `watch_time` with neither."""
    words = set(words_of(name))
    return bool(words & _CLOCK_WORDS) and words - _CLOCK_WORDS <= set(words_of(date))


def holds_clocks(column: pl.Series) -> bool:
    cells = column.drop_nulls().cast(pl.String)
    return bool(len(cells) and cells.str.contains(r"^\d\d?:\d\d(:\d\d(\.\d+)?)?( ?[AaPp][Mm])?$").all())


def is_header(first: Sequence[str], sample: pl.DataFrame, id_columns: Sequence[int]) -> bool:
    """Whether a first row holds names, though unusual ones. `sample` has the rows below it."""
    if len(sample) < 2 or not all(re.search(r"[^\W\d]", cell) for cell in first if cell):
        return False
    if any(first[place] in sample.to_series(place).drop_nulls().to_list() for place in id_columns):
        return False

    def stands_out(name: str, column: pl.Series) -> bool:
        cells = column.drop_nulls()
        return bool(name and len(cells) and not re.search(r"\d", name) and cells.str.contains(r"\d").all())

    are_names = all(
        _HEADER_WORDS.intersection(words_of(first[place])) and not re.search(r"\d", first[place])
        for place in id_columns
    )
    return are_names or any(map(stands_out, first, sample))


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


def _holds_numbers(column: pl.Series) -> bool:
    is_flat = column.dtype == pl.String or column.dtype.is_numeric()
    return is_flat and column.cast(pl.Float64, strict=False).count() == column.count() > 0
