"""Files as delimited text, and that text as a grid. Nothing here guesses a type, so ids stay as they were written."""

import csv
import gzip
import io
import itertools
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

import charset_normalizer
import fastexcel
import polars as pl

from lightrec.errors import LightrecError, require
from lightrec.limits import free_memory

PARQUET, SHEETS = (".parquet", ".pq"), (".xlsx", ".xls", ".ods")
UNIT_SEPARATOR = "\x1f"

_SEPARATORS = ("\t", "::", ",", ";", "|")
_ROWS_SEARCHED_FOR_HEADER = 100
_LONGEST_LINE = 10_000_000
_MEMORY_PER_BYTE = 8  # of text, while it is decoded and split
_BYTES_PER_ROW = 16  # that a short row would have as text
_READ_ERRORS = (
    OSError,
    EOFError,
    zipfile.BadZipFile,
    zlib.error,
    csv.Error,
    pl.exceptions.PolarsError,
    fastexcel.FastExcelError,
)


class Line(NamedTuple):
    """One way to split a line: its 0-based place in the text, the separator, and the cells that this gives."""

    place: int
    separator: str
    cells: list[str]


@contextmanager
def reading(path: Path) -> Iterator[None]:
    """Turn the libraries' many failures into one that names the file."""
    require(path.exists(), f"{path} does not exist. Check the path; it is relative to {Path.cwd()}.")
    try:
        yield
    except _READ_ERRORS as error:
        raise LightrecError(f"{path} cannot be read: {str(error).splitlines()[0][:300]}") from error


def decoded(raw: bytes, name: str, encoding: str | None = None) -> str:
    candidates = ["utf_8", encoding] if encoding else ["utf_8", "utf_16", "utf_32", "cp1252"]
    match = charset_normalizer.from_bytes(raw, cp_isolation=candidates, threshold=1.0).best()
    remedy = "Save it as UTF-8, or for a log, set --data.encoding."
    require(match is not None, f"{name} is not {' or '.join(candidates)} text. {remedy}")
    return str(match)


def read_text(path: Path, encoding: str | None) -> str:
    text = decoded(_unpacked(path), str(path), encoding).replace("\r\n", "\n").replace("\r", "\n")
    _require_short_lines(text, path)
    return text


def read_parquet(path: Path) -> pl.DataFrame:
    table = pl.scan_parquet(path, glob=False)
    _require_room(_BYTES_PER_ROW * table.select(pl.len()).collect().item(), free_memory(), path)
    return table.collect()


def sheet_as_csv(path: Path) -> str:
    if zipfile.is_zipfile(path):
        with zipfile.ZipFile(path) as archive:
            _require_room(sum(member.file_size for member in archive.infolist()), free_memory(), path)
    sheet = fastexcel.read_excel(path).load_sheet(0, header_row=None, skip_rows=0, dtypes="string").to_polars()
    return sheet.write_csv(include_header=False)


def first_lines(text: str, given: str | None, otherwise: str) -> list[Line]:
    """The lines that may be a header, each split by the given separator, by each usual one it holds, or `otherwise`."""
    lines = itertools.islice(io.StringIO(text[:1_000_000]), _ROWS_SEARCHED_FOR_HEADER)
    return [
        Line(place, separator, _split(line.rstrip("\n"), separator))
        for place, line in enumerate(lines)
        if line.strip()
        for separator in ([given] if given else [mark for mark in _SEPARATORS if mark in line] or [otherwise])
    ]


def grid(text: str, first: Line, has_header: bool, places: dict[str, int], source: str) -> pl.DataFrame:
    """The cells at these `places` of each row from `first` on, under those names, and each row's `line` number."""
    separator, width, skipped = first.separator, len(first.cells), first.place + has_header
    if len(separator.encode()) > 1:  # polars splits on one byte
        text, separator = text.replace(separator, UNIT_SEPARATOR), UNIT_SEPARATOR
    # The first row, widened by one cell, sets the width: what lands in that cell belongs to no column.
    widened = separator.join(map(str, range(width + 1))) + "\n" + "".join(text.split("\n", skipped)[skipped:])
    cells = pl.read_csv(widened.encode(), separator=separator, infer_schema=False, truncate_ragged_lines=True)
    if len(overlong := (cells.to_series(width).str.strip_chars() != "").arg_true()):
        raise LightrecError(
            f"{source}, line {overlong[0] + skipped + 1}: more than {width} cells. "
            "Put quotes around cells that hold the separator."
        )
    return cells.select(**{name: pl.nth(place) for name, place in places.items()}).with_row_index("line", skipped + 1)


def as_text(column: pl.Series) -> pl.Series:
    if column.dtype.is_float():  # one missing value turns a pandas column of whole numbers into floats
        return column.fill_nan(None).cast(pl.String).str.strip_suffix(".0")
    return column.cast(pl.String)


def _unpacked(path: Path) -> bytes:
    free = free_memory()
    _require_room(path.stat().st_size, free, path)
    if path.suffix.lower() != ".gz":
        return path.read_bytes()
    with gzip.open(path) as file:  # only unpacking tells its size, and seeking keeps none of it
        _require_room(file.seek(free // _MEMORY_PER_BYTE + 1), free, path)
        file.seek(0)
        return file.read()


def _require_room(size: int, free: int, path: Path) -> None:
    most = free // _MEMORY_PER_BYTE
    require(
        size <= most,
        f"{path} unpacks to more than the {most / 1e9:.2f} GB that can be read with {free / 1e9:.1f} GB of memory "
        "free. Keep only the rows and columns that are needed, or free more memory.",
    )


def _require_short_lines(text: str, path: Path) -> None:
    start = 0
    while start + _LONGEST_LINE < len(text):
        if (end := text.rfind("\n", start, start + _LONGEST_LINE + 1)) < 0:
            line = text.count("\n", 0, start) + 1
            raise LightrecError(f"{path}, line {line}: more than {_LONGEST_LINE:,} characters. Put each row on a line.")
        start = end + 1


def _split(line: str, separator: str) -> list[str]:
    cells = next(csv.reader([line.replace(separator, UNIT_SEPARATOR)], delimiter=UNIT_SEPARATOR))
    return [cell.replace(UNIT_SEPARATOR, separator).strip() for cell in cells]
