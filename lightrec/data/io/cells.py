"""A table's cells in little memory."""

from collections.abc import Collection

import polars as pl

from lightrec.support.limits import require_memory

PAIR = ["user", "item"]

# At the peak of reading and splitting a log, as benchmarks/scale.py measures it, with a margin.
_BYTES_PER_ROW, _BYTES_PER_FURTHER_CELL = 130, 70


def trimmed(cells: pl.DataFrame) -> pl.DataFrame:
    """Without surrounding blanks, and null for empty. Each user's and item's id is held once, as a category."""
    rows = cells.lazy().with_columns(pl.col(pl.String).str.strip_chars().replace("", None))
    return rows.with_columns(pl.selectors.by_name(PAIR, require_all=False).cast(pl.Categorical)).collect()


def require_room_for_rows(rows: int, columns: Collection[str], source: object) -> None:
    needed = rows * (_BYTES_PER_ROW + _BYTES_PER_FURTHER_CELL * max(len(columns) - len(PAIR), 0))
    remedy = "Keep only the rows that are needed, such as the latest, or free more memory."
    require_memory(needed, f"Reading the {rows:,} rows of {source}", remedy)
