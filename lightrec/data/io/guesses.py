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
_NOT_THE_EVENTS = re.compile(r"birth|dob|sign|regist|join|releas|publish|expir|updat|modif|ship|deliver|export|launch")
_HEADER_WORDS = {"id", "no", "nr", "num", "number", "name", "code", "key", *USUAL_NAMES["user"], *USUAL_NAMES["item"]}
_PLAUSIBLE = (631_152_000 * 10**6, 4_102_444_800 * 10**6)  # 1990 to 2100


def time_columns(sample: pl.DataFrame, time_format: str | None) -> tuple[list[str], str | None]:
    """The columns whose values may be times, and the one among them whose name also says so, if only one does."""
    names = {name: words_of(name) for name in sample.columns}
    timely = {name for name, words in names.items() if any(map(_TIME_WORDS.search, words))}
    candidates = [name for name in names if _holds_times(sample[name], name in timely, time_format)]
    likely = [name for name in candidates if name in timely and not any(map(_NOT_THE_EVENTS.search, names[name]))]
    return candidates, likely[0] if len(likely) == 1 else None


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


def _holds_times(column: pl.Series, is_named_so: bool, time_format: str | None) -> bool:
    if column.dtype in (pl.Date, pl.Datetime):
        return True
    if column.dtype != pl.String and not column.dtype.is_numeric():
        return False
    cells = column.drop_nulls().cast(pl.String)
    if not len(cells):
        return False
    if cells.str.contains(r"^\d\d?[./-]\d\d?[./-](19|20)?\d\d\b").all():  # perhaps with days and months in doubt
        return True
    with suppress(LightrecError):
        is_plausible = parse_times(cells, time_format, lambda *_: LightrecError()).is_between(*_PLAUSIBLE).all()
        return is_plausible or (is_named_so and cells.n_unique() > 24)  # a count of days or steps is an order
    return False
