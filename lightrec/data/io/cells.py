"""A table's cells in little memory."""

from collections.abc import Collection
from contextlib import suppress

import polars as pl

from lightrec.errors import require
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
    if column.dtype == pl.Binary:
        with suppress(pl.exceptions.PolarsError):
            if not column.cast(pl.String).str.contains(r"\p{Cc}").any():
                return column.cast(pl.String)
        return column.bin.encode("hex").str.replace(r"^(.{8})(.{4})(.{4})(.{4})(.{12})$", "$1-$2-$3-$4-$5")  # a UUID
    return column.cast(pl.String)


def trimmed(cells: pl.DataFrame, ids: Collection[str] = PAIR) -> pl.DataFrame:
    """Without surrounding blanks, and null for empty. Each of the `ids` is held once, as a category."""
    rows = cells.lazy().with_columns(pl.col(pl.String).str.strip_chars().replace("", None))
    return rows.with_columns(pl.selectors.by_name(*ids, require_all=False).cast(pl.Categorical)).collect()


def require_room_for_rows(rows: int, columns: Collection[str], source: object) -> None:
    needed = rows * (_BYTES_PER_ROW + _BYTES_PER_FURTHER_CELL * max(len(columns) - len(PAIR), 0))
    remedy = "Keep only the rows that are needed, such as the latest, or free more memory."
    require_memory(needed, f"Reading the {rows:,} rows of {source}", remedy)
