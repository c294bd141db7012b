"""A caller's data frame, as a source."""

from typing import Any

import polars as pl

from lightrec.data.io.sources import Source
from lightrec.errors import require

_NAME = "The data frame"


def frame_source(frame: Any) -> Source:
    """Of a polars or pandas frame."""
    if isinstance(frame, pl.DataFrame | pl.LazyFrame):
        return Source(_NAME, frame.lazy())
    require(
        hasattr(frame, "iloc") and hasattr(frame, "columns"),
        f"Give a path, or a polars or pandas frame, not a {type(frame).__name__}.",
    )
    columns: dict[str, pl.Series] = {}
    for name, column in frame.items():
        columns.setdefault(str(name), _from_pandas(column))
    return Source(_NAME, pl.LazyFrame(columns))


def _from_pandas(column: Any) -> pl.Series:
    """polars' own conversion needs pyarrow for all but plain numbers."""
    if column.dtype.kind == "M":
        return pl.Series(column.to_numpy("datetime64[us]"))
    if type(column.dtype).__module__.startswith("numpy") and column.dtype.kind in "biuf":
        return pl.Series(column.to_numpy())
    cells = column.astype(object).where(column.notna(), None).tolist()
    try:
        series = pl.Series([cell.tolist() if hasattr(cell, "tolist") else cell for cell in cells])
    except (TypeError, OverflowError, pl.exceptions.PolarsError):  # of several types
        series = pl.Series(dtype=pl.Object)
    return (
        pl.Series([None if cell is None else str(cell) for cell in cells], dtype=pl.String)
        if series.dtype == pl.Object
        else series
    )
