"""Tables whose columns have types. Only the columns that are asked for are read, or converted."""

from collections.abc import Iterable
from typing import Any

import polars as pl

from lightrec.errors import require


class Frame:
    """A polars frame, or a file that polars scans."""

    def __init__(self, frame: pl.LazyFrame) -> None:
        self._frame, self.header = frame, frame.collect_schema().names()

    def height(self) -> int:
        return self._frame.select(pl.len()).collect().item()

    def columns(self, names: Iterable[str], rows: int | None = None) -> pl.DataFrame:
        """These, whole or in their first `rows`."""
        return self._frame.select(pl.nth([self.header.index(name) for name in names])).slice(0, rows).collect()


class _PandasFrame(Frame):
    def __init__(self, frame: Any) -> None:
        self._pandas: dict[str, Any] = {}
        indices = [(name, frame.index.get_level_values(name).to_series()) for name in frame.index.names if name]
        for name, column in (*frame.items(), *indices):  # ids are often the index
            self._pandas.setdefault(str(name), column)
        self.header, self._height = list(self._pandas), len(frame)

    def height(self) -> int:
        return self._height

    def columns(self, names: Iterable[str], rows: int | None = None) -> pl.DataFrame:
        return pl.DataFrame({name: _from_pandas(self._pandas[name].iloc[:rows]) for name in names})


def frame_of(given: Any) -> Frame:
    """A caller's polars or pandas frame."""
    if isinstance(given, pl.DataFrame | pl.LazyFrame):
        return Frame(given.lazy())
    require(
        hasattr(given, "iloc") and hasattr(given, "columns"),
        f"Give a path, or a polars or pandas frame, not a {type(given).__name__}.",
    )
    return _PandasFrame(given)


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
