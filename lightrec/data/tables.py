"""Files and frames as tables of text. Nothing here guesses a type, so ids stay as they were written."""

import csv
import gzip
import io
import itertools
import zlib
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import charset_normalizer
import fastexcel
import polars as pl

from lightrec.data.columns import Columns
from lightrec.errors import LightrecError, require

_SEPARATORS = ("\t", "::", ",", ";", "|")  # and for a line with none of them, a blank
_UNIT_SEPARATOR = "\x1f"
_ROWS_SEARCHED_FOR_HEADER = 100
_READ_ERRORS = (OSError, EOFError, zlib.error, csv.Error, pl.exceptions.PolarsError, fastexcel.FastExcelError)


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
    require(path.exists(), f"{path} does not exist. Check the path; it is relative to {Path.cwd()}.")
    try:
        if format == "lists":
            return _from_lists(_read_text(path, encoding), str(path))
        if path.suffix.lower() in (".parquet", ".pq"):
            return from_frame(pl.read_parquet(path, glob=False), columns, str(path))
        if path.suffix.lower() in (".xlsx", ".xls", ".ods"):
            return _from_sheet(path, columns)
        return _from_text(_read_text(path, encoding), columns, str(path), separator)
    except _READ_ERRORS as error:
        raise LightrecError(f"{path} cannot be read: {str(error).splitlines()[0][:300]}") from error


def from_frame(frame: Any, columns: Columns, source: str = "The data frame") -> Table:
    """Take the wanted columns of a polars or pandas frame."""
    header = [str(name) for name in frame.columns]
    places = columns.locate(header, source)
    if isinstance(frame, pl.DataFrame):
        chosen = {role: frame.to_series(place) for role, place in places.items()}
    else:
        chosen = {role: pl.Series(frame.iloc[:, place]) for role, place in places.items()}
    cells = pl.DataFrame({role: _as_text(column) for role, column in chosen.items()})
    names = {role: header[place] for role, place in places.items()}
    return Table(source, cells.with_row_index("line", offset=1), names)


def _as_text(column: pl.Series) -> pl.Series:
    if column.dtype.is_float():  # one missing value turns a pandas column of whole numbers into floats
        return column.fill_nan(None).cast(pl.String).str.strip_suffix(".0")
    return column.cast(pl.String)


def _read_text(path: Path, encoding: str | None) -> str:
    raw = path.read_bytes()
    raw = gzip.decompress(raw) if path.suffix.lower() == ".gz" else raw
    candidates = [encoding] if encoding else ["utf_8", "utf_16", "utf_32", "cp1252"]
    match = charset_normalizer.from_bytes(raw, cp_isolation=candidates, threshold=1.0).best()
    require(match is not None, f"{path} is not {' or '.join(candidates)} text. Set --data.encoding.")
    return str(match).replace("\r\n", "\n").replace("\r", "\n")


def _from_lists(text: str, source: str) -> Table:
    words = pl.col("text").str.extract_all(r"\S+")
    lines = pl.DataFrame({"text": text.split("\n")}).with_row_index("line", offset=1)
    lists = lines.select("line", user=words.list.first(), item=words.list.slice(1))
    return Table(source, lists.explode("item", empty_as_null=False), {})


def _from_sheet(path: Path, columns: Columns) -> Table:
    sheet = fastexcel.read_excel(path).load_sheet(0, header_row=None, skip_rows=0, dtypes="string").to_polars()
    return _from_text(sheet.write_csv(include_header=False), columns, str(path), ",")


def _from_text(text: str, columns: Columns, source: str, separator: str | None) -> Table:
    require(text.strip(), f"{source} is empty.")
    skipped, separator, first_row = _find_first_row(text, columns, source, separator)
    places = columns.locate(first_row, source)
    has_header = columns.is_header(first_row)
    if len(separator.encode()) > 1:  # polars splits on one byte
        text, separator = text.replace(separator, _UNIT_SEPARATOR), _UNIT_SEPARATOR
    # The first row, widened by one cell, sets the width: what lands in that cell belongs to no column.
    width = len(first_row)
    body = text.split("\n", skipped + has_header)[skipped + has_header :]
    widened = separator.join(map(str, range(width + 1))) + "\n" + "".join(body)
    grid = pl.read_csv(widened.encode(), separator=separator, infer_schema=False, truncate_ragged_lines=True)
    cells = grid.select(**{role: pl.nth(place) for role, place in places.items()})
    names = {role: first_row[place] if has_header else f"column {place}" for role, place in places.items()}
    table = Table(source, cells.with_row_index("line", offset=skipped + has_header + 1), names)
    overlong = (grid.to_series(width).str.strip_chars() != "").arg_true()
    if len(overlong):
        raise table.fault(overlong[0], f"more than {width} cells. Put quotes around cells that hold the separator.")
    return table


def _find_first_row(text: str, columns: Columns, source: str, given: str | None) -> tuple[int, str, list[str]]:
    """The first line that shows the wanted columns: its index, the separator that shows them, and its cells.

    Failing that, the first line as it splits best, so that the error can say what the file does have.
    """
    lines = itertools.islice(io.StringIO(text[:1_000_000]), _ROWS_SEARCHED_FOR_HEADER)
    splits = [
        (index, separator, _split(line.rstrip("\n"), separator))
        for index, line in enumerate(lines)
        if line.strip()
        for separator in ([given] if given else [mark for mark in _SEPARATORS if mark in line] or [" "])
    ]
    found = [split for split in splits if columns.is_first_row(split[2])]
    if not columns.by_position:  # a title may well hold the words "user" and "item"
        found.sort(key=lambda split: split[1] == " ")
    elif found and found[0][1] != "\t":  # positions fit any separator, and cells may hold any but a tab
        fitting = [repr(separator) for index, separator, _ in found if index == found[0][0]]
        require(len(fitting) == 1, f"{source}: the separator may be {' or '.join(fitting)}. Set --data.separator.")
    first_line = (split for split in splits if split[0] == splits[0][0])
    return found[0] if found else max(first_line, key=lambda split: len(split[2]))


def _split(line: str, separator: str) -> list[str]:
    cells = next(csv.reader([line.replace(separator, _UNIT_SEPARATOR)], delimiter=_UNIT_SEPARATOR))
    return [cell.replace(_UNIT_SEPARATOR, separator).strip() for cell in cells]
