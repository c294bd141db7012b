"""A log's file or frame as a table of the wanted columns."""

import io
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import polars as pl

from lightrec.data.io import delimited, sources
from lightrec.data.io.cells import PAIR, require_room_for_rows, trimmed
from lightrec.data.io.columns import OTHER, Columns
from lightrec.data.io.delimited import Line
from lightrec.errors import LightrecError, require


@dataclass(frozen=True)
class Table:
    """The wanted columns of a table.

    Attributes:
        source: What to call the table in messages.
        cells: The categories `user` and `item`, any other columns asked for, and each row's `line` and perhaps `file`.
        names: What the table itself calls those columns.
    """

    source: str
    cells: pl.DataFrame
    names: dict[str, str]

    def fault(self, row: int, problem: str) -> LightrecError:
        source = self.cells["file"][row] if "file" in self.cells else self.source
        return LightrecError(f"{source}, line {self.cells['line'][row]}: {problem}")


def read_file(path: Path, format: str, columns: Columns, encoding: str | None, separator: str | None) -> Table:
    """Read a `table` (delimited text, Parquet or xlsx) or `lists` file. Text may be gzipped."""
    with sources.reading(path):
        if format == "lists":
            require(not columns.others and columns.session is None, "Lists have no columns to name.")
            return _from_lists(sources.read_text(path, encoding), str(path))
        if sources.is_parquet(path):
            return _from_parquet(path, columns)
        return _from_text(*sources.read_delimited(path, encoding, separator), columns, str(path))


def from_frame(frame: Any, columns: Columns, source: str = "The data frame") -> Table:
    """Take the wanted columns of a polars or pandas frame."""
    frame = frame.collect() if isinstance(frame, pl.LazyFrame) else frame
    require(hasattr(frame, "columns"), f"Give a path, or a polars or pandas frame, not a {type(frame).__name__}.")
    header, is_polars = [str(name) for name in frame.columns], isinstance(frame, pl.DataFrame)
    chosen = {
        role: frame.to_series(place) if is_polars else pl.Series(header[place], frame.iloc[:, place])
        for role, place in columns.locate(header, source).items()
    }
    return _from_columns(chosen, source)


def _from_parquet(path: Path, columns: Columns) -> Table:
    header = sources.parquet_schema(path).names()
    names = {role: header[place] for role, place in columns.locate(header, str(path)).items()}
    frame = sources.read_parquet(path, list(set(names.values())))
    return _from_columns({role: frame[name] for role, name in names.items()}, str(path))


def _from_columns(chosen: dict[str, pl.Series], source: str) -> Table:
    cells = pl.DataFrame({role: _typed(role, column) for role, column in chosen.items()})
    table = Table(
        source, trimmed(cells).with_row_index("line", offset=1), {role: of.name for role, of in chosen.items()}
    )
    for ids in (chosen["user"], chosen["item"]):
        if ids.dtype.is_float():
            exact_below = 2.0 ** (53 if ids.dtype == pl.Float64 else 24)
            if len(rounded := (ids.fill_nan(None).abs() >= exact_below).arg_true()):
                problem = f"{ids.name} holds floats, which round an id as long as {ids[rounded[0]]:.0f}."
                raise table.fault(rounded[0], f"{problem} Save the ids as text or as integers.")
    return table


def _typed(role: str, column: pl.Series) -> pl.Series:
    """Dates and exact weights keep their types. The rest follows the rules for a file's text."""
    dtype = column.dtype
    if role.startswith(OTHER):
        return column.cast(pl.String) if dtype in (pl.Categorical, pl.Enum) else column
    if role == "time" and dtype in (pl.Date, pl.Datetime):
        return column
    if role == "weight" and (dtype in (pl.Boolean, pl.Float64) or dtype.is_integer()):
        return column.cast(pl.Float64).fill_nan(None)
    return sources.as_text(column)


def _from_lists(text: str, source: str) -> Table:
    words = pl.col("text").str.extract_all(r"\S+")
    lines = pl.DataFrame({"text": io.StringIO(text, newline=None).readlines()}).with_row_index("line", offset=1)
    lists = lines.select("line", user=words.list.first(), item=words.list.slice(1))
    require_room_for_rows(lists.select(pl.col("item").list.len().sum()).item(), PAIR, source)
    return Table(source, trimmed(lists.explode("item", empty_as_null=False)), {})


def _from_text(text: str, separator: str | None, columns: Columns, source: str) -> Table:
    first = _find_first_row(text, columns, source, separator)
    places, has_header = columns.locate(first.cells, source), columns.is_header(first.cells)
    names = {role: first.cells[place] if has_header else f"column {place}" for role, place in places.items()}
    return Table(source, delimited.grid(text, first, has_header, places, source), names)


def _find_first_row(text: str, columns: Columns, source: str, separator: str | None) -> Line:
    """The first line that shows the wanted columns.

    Failing that, the first line as it splits best, so that the error can say what the file does have.
    """
    lines = delimited.first_lines(text, separator, otherwise=" ")
    found = [line for line in lines if columns.is_first_row(line.cells)]
    if not columns.by_position:  # a title may well hold the words "user" and "item"
        found.sort(key=lambda line: line.separator == " ")
    elif found and found[0].separator != "\t":  # positions fit any separator, and cells may hold any but a tab
        fitting = [repr(line.separator) for line in found if line.place == found[0].place]
        require(len(fitting) == 1, f"{source}: the separator may be {' or '.join(fitting)}. Set --data.separator.")
    opening = (line for line in lines if line.place == lines[0].place)
    return found[0] if found else max(opening, key=lambda line: len(line.cells))
