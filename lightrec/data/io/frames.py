"""Tables whose columns have types: frames, and the files that polars scans. A record's fields are named with dots."""

import os
from collections.abc import Callable, Collection, Iterator
from contextlib import suppress
from functools import cached_property
from typing import Any

import polars as pl
from polars.io.plugins import register_io_source

from lightrec.data.io.dialect import SAMPLE_ROWS

# polars would panic at a file's zone of +05:30. Only the moments are read, which are in UTC whatever the zone.
os.environ.setdefault("POLARS_IGNORE_TIMEZONE_PARSE_ERROR", "1")

ROWS_PER_PIECE = 2**20

_LINE = "\x00line"


class Frame:
    """A polars frame, or a file that polars scans. Only the columns that are asked for are read."""

    def __init__(self, frame: pl.LazyFrame) -> None:
        self._frame = _flat(frame)
        self.schema = {name: dtype for name, dtype in self._frame.collect_schema().items() if name != _LINE}
        self.header = list(self.schema)

    def height(self) -> int:
        return self._height

    def sample(self) -> pl.DataFrame:
        return self._selected(self.header).head(SAMPLE_ROWS).collect()

    def pieces(self, places: dict[str, int]) -> Iterator[pl.DataFrame]:
        """Yield the cells at these places, under those names, with each row's `line`."""
        chosen = self._selected({_LINE, *(self.header[place] for place in places.values())})
        labels, floats = pl.selectors.categorical() | pl.selectors.enum(), pl.selectors.float()
        is_long = self.height() > ROWS_PER_PIECE
        for rows in chosen.collect_batches(chunk_size=ROWS_PER_PIECE) if is_long else [chosen.collect()]:
            cells = pl.DataFrame({"line": rows[_LINE], **{role: rows[self.header[of]] for role, of in places.items()}})
            yield cells.with_columns(labels.cast(pl.String), floats.fill_nan(None))

    def with_a_row_for_each(self, is_enough: Callable[["Frame"], bool], within: str = "") -> "Frame | None":
        """Return the frame with a row for each record of the list, or the list within one, that makes it enough."""
        if is_enough(self):
            return self
        lists = (name for name, dtype in self.schema.items() if name.startswith(within) and holds_records(dtype))
        tried = (self.exploded([name]).with_a_row_for_each(is_enough, f"{name}.") for name in lists)
        return next(filter(None, tried), None)

    def exploded(self, names: list[str]) -> "Frame":
        """Return the frame with a row for each place in these lists. A row whose lists are empty is no event."""
        return Frame(self._frame.explode(pl.selectors.by_name(names), empty_as_null=False, keep_nulls=False))

    @cached_property
    def _height(self) -> int:
        return self._frame.select(pl.len()).collect().item()

    def _selected(self, names: Collection[str]) -> pl.LazyFrame:
        return self._frame.select(pl.selectors.by_name(names))


def holds_records(dtype: pl.DataType) -> bool:
    return isinstance(dtype, pl.List) and dtype.inner == pl.Struct


def of_pandas(frame: Any) -> Frame:
    """Convert a pandas frame, in which a named index counts as a column, since ids are often the index."""
    columns: dict[str, Any] = {}
    indices = [(name, frame.index.get_level_values(name).to_series()) for name in frame.index.names if name]
    for name, column in (*frame.items(), *indices):
        columns.setdefault(str(name), column)
    # Text takes a Python object for each cell, so it is converted only if it is read.
    texts = {name for name, column in columns.items() if _from_pandas(column.iloc[:SAMPLE_ROWS]).dtype == pl.String}
    others = {name: _from_pandas(column) for name, column in columns.items() if name not in texts}
    others[_LINE] = pl.int_range(1, len(frame) + 1, dtype=pl.UInt32, eager=True)
    schema = {name: pl.String if name in texts else others[name].dtype for name in (_LINE, *columns)}

    def scan(names: list[str] | None, predicate: pl.Expr | None, rows: int | None, _: Any) -> Iterator[pl.DataFrame]:
        read = pl.DataFrame(
            {
                name: _from_pandas(columns[name].iloc[:rows]).cast(pl.String) if name in texts else others[name][:rows]
                for name in names or schema
            }
        )
        yield read if predicate is None else read.filter(predicate)

    return Frame(register_io_source(scan, schema=schema))


def _flat(frame: pl.LazyFrame) -> pl.LazyFrame:
    """Number the rows, give each field of a record a column, and take the zones off the times."""
    frame = frame if _LINE in frame.collect_schema() else frame.with_row_index(_LINE, offset=1)
    while records := [name for name, dtype in frame.collect_schema().items() if dtype == pl.Struct]:
        frame = frame.unnest(pl.selectors.by_name(records), separator=".")
    zoned = {name: of for name, of in frame.collect_schema().items() if isinstance(of, pl.Datetime) and of.time_zone}
    return frame.with_columns(
        pl.selectors.by_name(name).to_physical().cast(pl.Datetime(of.time_unit)) for name, of in zoned.items()
    )


def _from_pandas(column: Any) -> pl.Series:
    """Convert a pandas column without pyarrow, which polars needs for all but plain numbers."""
    if column.dtype.kind == "M":
        return pl.Series(column.to_numpy("datetime64[us]"))
    if type(column.dtype).__module__.startswith("numpy") and column.dtype.kind in "biuf":
        return pl.Series(column.to_numpy())
    cells = column.astype(object).where(column.notna(), None).tolist()
    with suppress(TypeError, OverflowError, pl.exceptions.PolarsError):  # cells of several types become text
        series = pl.Series([cell.tolist() if hasattr(cell, "tolist") else cell for cell in cells])
        if series.dtype != pl.Object:
            return series
    return pl.Series([None if cell is None else str(cell) for cell in cells], dtype=pl.String)
