"""Cells that look like ids or times, but that the rest of their column shows to be none."""

import numpy as np
import polars as pl

from lightrec.data.ids import Ids, are_whole_numbers, bare
from lightrec.data.io.types import NEARLY_ALL, as_text, share_matching, unix_unit, without_placeholders

_DAY = 86_400 * 10**6
FAR_FUTURE = 43_830 * _DAY  # the year 2090
_EARLIEST = -25_566 * _DAY  # 1900-01-02, since spreadsheets count from just before it
FIRST_DATE = 1826 * _DAY  # 1975. Smaller numbers only give an order.

_SPREADSHEET_ERROR = r"^#(N/A|NAME\?|REF!|VALUE!|DIV/0!|NUM!)$"
_NOBODY = r"(?i)^(\(?(not[ _]?set|none|null|unknown|blank|empty)\)?|undefined|anonymous|guest)$"
_NO_TIME = r"^(000[01]-?0[01]-?0[01]([ T]00:.*)?|9999-?12-?31([ T].*)?|253402(214400|300799)(\d{3})?)$"


def missing_ids(ids: pl.Series) -> pl.Series:
    """Return those of a column's distinct ids that stand for no id, as `NULL` does among numbers but not words."""
    is_error = ids.str.contains(_SPREADSHEET_ERROR)
    is_doubtful = without_placeholders(ids).is_null() | ids.str.contains(_NOBODY) | is_error
    if (is_minus_one := bare(ids) == "-1").sum() == ids.str.contains(r"^-\d").sum():
        is_doubtful |= is_minus_one
    others = ids.filter(~is_doubtful)
    if share_matching(others, r"[\d@]") >= NEARLY_ALL:
        return ids.filter(is_doubtful)
    if len(others) > 2 and len(lengths := others.str.len_chars().unique()) == 1:  # such as countries' codes
        return ids.filter(is_error | (is_doubtful & (ids.str.len_chars() != lengths[0])))
    return ids.filter(is_error)


def tidy_ids(column: pl.Series, known: Ids | None = None) -> pl.Series:
    """Return a column of ids with null for those that are missing, and among whole numbers, without any `.0`."""
    ids = column.unique().drop_nulls().cast(pl.String)
    ids = ids if known is None else pl.concat([ids, known.spell(known)]).unique()
    kept = ids.filter(~ids.is_in(missing_ids(ids).implode()))
    tidy = bare(kept) if are_whole_numbers(kept) else kept
    if tidy.equals(ids):
        return column
    return column.replace_strict(kept.cast(column.dtype), tidy.cast(column.dtype), default=None)


def without_no_times(cells: pl.Series) -> pl.Series:
    """Turn `NULL`, `0001-01-01` and other ways to write no time into null."""
    if (cells.dtype != pl.String and not cells.dtype.is_integer()) or unix_unit(cells):
        return cells
    text = as_text(cells)
    return without_placeholders(text.set(text.str.contains(_NO_TIME).fill_null(False), None))


def are_stray(times: pl.Series) -> pl.Series:
    """Mark the times, in microseconds, that are placeholders such as 1970-01-01 or lie far from all the others."""
    is_real = times.is_between(_EARLIEST, FAR_FUTURE) & (times.abs() >= _DAY)
    ordered = times.filter(is_real).to_numpy(writable=True)
    ordered.sort()
    dates = _distinct(ordered[ordered.searchsorted(FIRST_DATE) :])
    if 2 * dates < _distinct(ordered) + times.filter(~is_real).n_unique():
        return is_real & False
    first, last, count = _EARLIEST, FAR_FUTURE, len(ordered)
    # The shorter a gap is, the fewer rows it may cut off: a shop may have just reopened.
    for most, days in ((count // 5, 3650), (min(count // 100, max(count // 1000, 10)), 31)):
        if most:
            gap = max(days * _DAY, (ordered[-most - 1] - ordered[most]) // 4)
            early, late = ordered[: most + 1], ordered[-most - 1 :]
            first = max([first, *early[1:][np.diff(early) > gap]])
            last = min([last, *late[:-1][np.diff(late) > gap]])
    return ~is_real | ~times.is_between(int(first), int(last))


def _distinct(ordered: np.ndarray) -> int:
    return min(len(ordered), 1) + int(np.count_nonzero(ordered[1:] != ordered[:-1]))
