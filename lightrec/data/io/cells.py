"""A table's cells in little memory."""

from collections.abc import Collection, Sequence
from contextlib import suppress

import polars as pl

from lightrec.errors import LightrecError, require
from lightrec.support.limits import require_memory

PAIR = ["user", "item"]

# At the peak of reading and splitting a log, as benchmarks/scale.py measures it, with a margin.
_BYTES_PER_ROW, _BYTES_PER_FURTHER_CELL = 130, 70


def as_text(column: pl.Series) -> pl.Series:
    """As a delimited file would have it."""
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


def as_days(column: pl.Series) -> pl.Series:
    """As text, without the midnight that spreadsheets and databases add to a date."""
    return as_text(column).str.replace(r"[ T]0?0:00(:00(\.0+)?)?(Z|\+00:00)?$", "")


def distinct_names(header: Sequence[str]) -> list[str]:
    """A frame's columns need names that differ, which a file's do not."""
    names = [cell or f"column {place}" for place, cell in enumerate(header)]
    return [name if name not in names[:place] else f"{name} {place}" for place, name in enumerate(names)]


def require_exact_floats(ids: pl.Series, source: str) -> None:
    if ids.dtype.is_float():
        exact_below = 2.0 ** (53 if ids.dtype == pl.Float64 else 24)
        if len(rounded := (ids.fill_nan(None).abs() >= exact_below).arg_true()):
            raise LightrecError(
                f"{source}, line {rounded[0] + 1}: {ids.name} holds floats, which round an id as long as "
                f"{ids[rounded[0]]:.0f}. Save the ids as text or as integers."
            )


def trimmed(cells: pl.DataFrame, ids: Collection[str] = PAIR) -> pl.DataFrame:
    """Without surrounding blanks, and null for empty. Each of the `ids` is held once, as a category."""
    rows = cells.lazy().with_columns(pl.col(pl.String).str.strip_chars().replace("", None))
    return rows.with_columns(pl.selectors.by_name(*ids, require_all=False).cast(pl.Categorical)).collect()


def require_room_for_rows(rows: int, columns: Collection[str], source: object) -> None:
    needed = rows * (_BYTES_PER_ROW + _BYTES_PER_FURTHER_CELL * max(len(columns) - len(PAIR), 0))
    remedy = "Keep only the rows that are needed, such as the latest, or free more memory."
    require_memory(needed, f"Reading the {rows:,} rows of {source}", remedy)
