"""A log's file or frame as a table of text."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import polars as pl

from lightrec.data import delimited
from lightrec.data.columns import Columns
from lightrec.data.delimited import PARQUET, SHEETS, Line
from lightrec.errors import LightrecError, require


@dataclass(frozen=True)
class Table:
    """The wanted columns of a table.

    Attributes:
        source: What to call the table in messages.
        cells: Text columns `user`, `item` and perhaps `time` and `weight`, and each row's `line` number.
        names: What the table itself calls those columns.
    """

    source: str
    cells: pl.DataFrame
    names: dict[str, str]

    def fault(self, row: int, problem: str) -> LightrecError:
        return LightrecError(f"{self.source}, line {self.cells['line'][row]}: {problem}")


def read_file(path: Path, format: str, columns: Columns, encoding: str | None, separator: str | None) -> Table:
    """Read a `table` (delimited text, Parquet or xlsx) or `lists` file. Text may be gzipped."""
    with delimited.reading(path):
        if format == "lists":
            return _from_lists(delimited.read_text(path, encoding), str(path))
        if path.suffix.lower() in PARQUET:
            return from_frame(delimited.read_parquet(path), columns, str(path))
        if path.suffix.lower() in SHEETS:
            return _from_text(delimited.sheet_as_csv(path), columns, str(path), ",")
        return _from_text(delimited.read_text(path, encoding), columns, str(path), separator)


def from_frame(frame: Any, columns: Columns, source: str = "The data frame") -> Table:
    """Take the wanted columns of a polars or pandas frame."""
    require(hasattr(frame, "columns"), f"Give a path, or a polars or pandas frame, not a {type(frame).__name__}.")
    header = [str(name) for name in frame.columns]
    places = columns.locate(header, source)
    if isinstance(frame, pl.DataFrame):
        chosen = {role: frame.to_series(place) for role, place in places.items()}
    else:
        chosen = {role: pl.Series(frame.iloc[:, place]) for role, place in places.items()}
    cells = pl.DataFrame({role: delimited.as_text(column) for role, column in chosen.items()})
    names = {role: header[place] for role, place in places.items()}
    return Table(source, cells.with_row_index("line", offset=1), names)


def _from_lists(text: str, source: str) -> Table:
    words = pl.col("text").str.extract_all(r"\S+")
    lines = pl.DataFrame({"text": text.split("\n")}).with_row_index("line", offset=1)
    lists = lines.select("line", user=words.list.first(), item=words.list.slice(1))
    return Table(source, lists.explode("item", empty_as_null=False), {})


def _from_text(text: str, columns: Columns, source: str, separator: str | None) -> Table:
    require(text.strip(), f"{source} is empty.")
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
