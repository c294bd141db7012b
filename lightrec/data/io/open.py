"""Opening a file, a frame or a query, and reading its columns within the free memory. Contents tell a file's format."""

import csv
import gzip
import io
import logging
import re
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any, BinaryIO

import fastexcel
import polars as pl
import puremagic

from lightrec.data.io.database import Select
from lightrec.data.io.folders import files_of, folders_between, is_delta_table, passed_over
from lightrec.data.io.frames import ROWS_PER_PIECE, Frame, of_pandas
from lightrec.data.io.partitions import Cells, Partition, Rows, folder_cells
from lightrec.data.io.roles import CLOCK, ID_ROLES, PAIR, plain
from lightrec.data.io.sheets import sheets_of
from lightrec.data.io.text import LongText, Text, decoded, next_piece
from lightrec.data.io.types import as_text, compacted, typed
from lightrec.errors import LightrecError, counted, require, warn
from lightrec.support import budget
from lightrec.support.extras import require_extra
from lightrec.support.limits import free_memory, require_memory
from lightrec.support.progress import counted_off

log = logging.getLogger(__name__)

_ARROW_STREAM = b"\xff\xff\xff\xff"
_SQLITE = b"SQLite format 3\0"
_JSON = re.compile(r'\s*\[?\s*\{\s*"')
_ARCHIVES = {".zip", ".7z", ".rar", ".bz2", ".xz", ".zst"}
_MEMORY_PER_BYTE = 6  # while it is decoded: one emoji makes every character take four
_BYTES_PER_READ = 2**24
_BYTES_PER_ROW, _BYTES_PER_FURTHER_CELL = 90, 20  # at the peak of a fit of `default`
_BYTES_PER_ROW_OF_A_BLOCK, _ROWS_PER_BLOCK = 200, 2**21  # which is split at once
_ROWS_PER_SECOND = 250_000  # that two cores read and fit, at best
_TRIMMED = pl.col(pl.String).str.strip_chars().replace("", None)
_LIBRARIES_ERRORS = (pl.exceptions.PolarsError, pl.exceptions.PanicException, fastexcel.FastExcelError)
_READ_ERRORS = (OSError, EOFError, zipfile.BadZipFile, zlib.error, csv.Error)


@dataclass(frozen=True)
class Table:
    """The columns that were read from a source.

    Attributes:
        source: What to call the table in messages.
        cells: Each column under its role, and each row's `line` and perhaps `file`. Users and items are categories.
        names: What the table itself calls those columns.
        time_is_a_guess: Whether the time column has an unusual name, and nobody asked for it.
        drops_untimed: Whether a row without a real time is left out, in place of counting as the oldest.
        item_separator: What stood between the ids of one cell, or False if ids hold such a mark themselves.
    """

    source: str
    cells: pl.DataFrame
    names: dict[str, str]
    time_is_a_guess: bool = False
    drops_untimed: bool = False
    item_separator: str | bool | None = None

    def fault(self, row: int, problem: str) -> LightrecError:
        """Return an error that names the file and the line of this row."""
        source = self.cells["file"][row] if "file" in self.cells else self.source
        return LightrecError(f"{source}, line {self.cells['line'][row]}: {problem}")

    def with_column(self, role: str, column: pl.Series) -> "Table":
        return replace(self, cells=self.cells.with_columns(column.alias(role)))

    def without(self, role: str) -> "Table":
        names = {other: name for other, name in self.names.items() if other != role}
        return replace(self, cells=self.cells.drop(role, strict=False), names=names)


@dataclass(frozen=True)
class Source:
    """A frame, or a file that has been read once, as a pipe must be.

    Attributes:
        content: Delimited text, or the frame of a format that has types.
        separator: That of the text, if it is known.
        rounded: For a sheet's columns that hold a number too long to be exact, the first such line.
        folders: The cells that the names of its partition folders give to all its rows.
    """

    name: str
    content: Text | Frame
    separator: str | None = None
    rounded: dict[int, int] = field(default_factory=dict)
    folders: Cells = field(default_factory=dict)

    def with_folders(self, rows: Rows) -> Rows:
        return Partition(rows, self.folders) if self.folders else rows

    def read(self, rows: Rows, places: dict[str, int], time_format: str | None = None) -> Table:
        """Read the column at each role's place. Ids become text, text loses its blanks, and an empty cell is null."""
        if (
            isinstance(self.content, Text) or "user" in places
        ):  # a typed catalogue needs far less than text or a log does
            require_room_for_rows(rows.height(), len(places), self.name)
        header, ids = rows.header, [role for role in places if role in ID_ROLES]
        if lines := [self.rounded[places[role]] for role in ids if places[role] in self.rounded]:
            raise LightrecError(
                f"{self.name}, line {lines[0]}: an id is stored as a number, of which a spreadsheet keeps only 15 "
                "digits, so that ids would merge. Export it again, with the ids stored as text."
            )
        names, pieces = {role: header[place] for role, place in places.items()}, []
        compacts = "time" in places and CLOCK not in places and not time_format and rows.height() > ROWS_PER_PIECE
        for cells in counted_off(rows.pieces(places), rows.height()):
            fault = Table(self.name, cells, names).fault
            exact = {role: typed(cells[role].rename(names[role]), "id", fault=fault) for role in ids}
            trimmed = cells.lazy().with_columns(**exact).with_columns(_TRIMMED)
            cells = trimmed.cast({role: pl.Categorical for role in ids if role in PAIR}).collect()
            pieces.append(cells.with_columns(compacted(cells["time"])) if compacts else cells)
        if compacts and len({cells["time"].dtype for cells in pieces}) > 1:  # some cell is spelt otherwise
            pieces = [cells.with_columns(as_text(cells["time"])) for cells in pieces]
        return Table(self.name, pl.concat(pieces), names)


@dataclass(frozen=True)
class Snapshot:
    """A source that has been opened once, and gives the same rows whenever it is read, as a pipe or a query may not."""

    name: str
    tables: list[Source]

    @classmethod
    def of(cls, given: Any, encoding: str | None) -> Any:
        """Open a source, or each in a dict by type of event."""
        if isinstance(given, dict):
            return {name: cls.of(source, encoding) for name, source in given.items()}
        return None if given is None else cls(name_of(given), list(open_tables(given, encoding)))

    def __str__(self) -> str:
        return self.name


def open_tables(given: Any, encoding: str | None, is_rule: bool = False) -> Iterator[Source]:
    """Open a polars or pandas frame or a database's `Select`, or each file and sheet of a path, folder or glob in turn.

    Args:
        is_rule: Whether it says what may be listed. It may then be empty, but no sheet of it may be left out.
    """
    if isinstance(given, pl.DataFrame | pl.LazyFrame):
        yield Source(name_of(given), Frame(given.lazy()))
    elif isinstance(given, Snapshot):
        yield from given.tables
    elif isinstance(given, Select):
        rows = given.rows()
        require(is_rule or len(rows), f"{given}: the query gives no rows.")
        yield Source(name_of(given), Frame(rows.lazy()))
    elif isinstance(given, str | Path) and is_delta_table(path := Path(given).expanduser()):
        require_extra("delta", "A Delta table")
        from deltalake.exceptions import DeltaError

        with reading(given, DeltaError):
            table = Frame(pl.scan_delta(str(path)))
        yield Source(name_of(given), table)
    elif isinstance(given, str | Path):
        path, is_empty = Path(given).expanduser(), True
        if others := passed_over(path):
            log.info(
                "%s: %s left out as hidden or no data, such as %s.", given, counted(len(others), "file"), others[0].name
            )
        for file in files_of(path):  # an empty one is a day without events
            for source in _open_file(file, encoding, is_rule):
                is_empty = False
                yield replace(source, folders=folder_cells(folders_between(path, file)))
        require(is_rule or not is_empty, f"{given} is empty.")
    else:
        is_pandas = hasattr(given, "iloc") and hasattr(given, "columns")
        require(is_pandas, f"Give a path, or a polars or pandas frame, not a {type(given).__name__}.")
        yield Source(name_of(given), of_pandas(given))


def name_of(given: Any) -> str:
    """Return what to call a path, a database or a frame in messages."""
    return str(given) if isinstance(given, str | Path | Select | Snapshot) else "The data frame"


def require_room_for_rows(rows: int, columns: int, name: str) -> None:
    needed = rows * (_BYTES_PER_ROW + _BYTES_PER_FURTHER_CELL * max(columns - len(PAIR), 0))
    needed += _BYTES_PER_ROW_OF_A_BLOCK * min(rows, _ROWS_PER_BLOCK)
    remedy = "Keep only the rows that are needed, such as the latest, or free more memory."
    require_memory(needed, f"Reading the {rows:,} rows of {name}", remedy)
    budget.expect(rows / _ROWS_PER_SECOND)


@contextmanager
def reading(name: object, *others: type[Exception]) -> Iterator[None]:
    """Turn the libraries' many failures into one that names the file."""
    failures: tuple[type[BaseException], ...] = (*_READ_ERRORS, *_LIBRARIES_ERRORS, *others)
    try:
        yield
    except failures as error:
        raise LightrecError(f"{name} cannot be read: {str(error).splitlines()[0][:300]}") from error


def _open_file(path: Path, encoding: str | None, is_rule: bool) -> list[Source]:
    require(path.exists(), f"{path} does not exist. Check the path; it is relative to {Path.cwd()}.")
    name = str(path)
    with reading(name), path.open("rb") as file:
        if path.is_file() and (scan := _scanner(file.peek(8))):
            return [Source(name, Frame(scan(path, glob=False)))]
        if path.is_file() and (long := _long_text(path, encoding)):
            return [Source(name, long)]
        raw = _within_memory(file, name)
        if ".gz" in _kinds(raw):
            raw = _within_memory(gzip.open(io.BytesIO(raw)), name)  # type: ignore[arg-type]  # noqa: SIM115
        if scan := _scanner(raw):
            return [Source(name, Frame(scan(raw)))]
        if raw.startswith(_ARROW_STREAM):
            return [Source(name, Frame(pl.read_ipc_stream(raw).lazy()))]
        require(
            not raw.startswith(b"FEA1\0"), f"{name} is in Feather's first format. Save it again with a newer Arrow."
        )
        require(not raw.startswith(_SQLITE), f"{name} is a database. Give it as sqlite:///{name}, with --data.query.")
        kinds = _kinds(raw)
        if ".xls" in kinds or (".zip" in kinds and _is_workbook(raw, name)):
            return _sheets(raw, name, is_rule)
        if kinds & _ARCHIVES:
            raise LightrecError(f"{name} is packed in a way that lightrec does not read. Unpack it, or use gzip.")
        text = decoded(raw, name, encoding)
        del raw
        if not text or text.isspace():
            return []
        if _JSON.match(text):
            return [Source(name, Frame(_keys_merged(_records(text)).lazy()))]
        return [Source(name, Text(text))]


def _scanner(start: bytes) -> Any:
    """Return the function that scans a file with these first bytes, which puremagic does not know, or else None."""
    return pl.scan_parquet if start.startswith(b"PAR1\x15") else pl.scan_ipc if start.startswith(b"ARROW1\0") else None


def _records(text: str) -> pl.DataFrame:
    """Read JSON lines, or one JSON value. The NaN and Infinity that Python writes are missing values."""
    if "NaN" in text or "Infinity" in text:
        text = re.sub(r"""("(?:[^"\\]|\\.)*")|NaN|-?Infinity""", lambda found: found[1] or "null", text)
    read = pl.read_ndjson if re.match(r"\s*\{.*\}\s*(\n|$)", text) else pl.read_json
    return read(text.encode(), infer_schema_length=None)


def _long_text(path: Path, encoding: str | None) -> LongText | None:
    """Return a file's text if it is delimited, has lines that its bytes show, and runs to more than one piece."""
    with path.open("rb") as file:
        opened: Any = partial(gzip.open if ".gz" in _kinds(file.read(1024)) else open, path, "rb")
    with opened() as file:
        start, has_more = next_piece(file), file.read(1)
    if not has_more or not start.endswith(b"\n") or b"\0" in start or _kinds(start) & _ARCHIVES:
        return None
    text = decoded(start, str(path), encoding)
    return None if _JSON.match(text) else LongText(text, opened, str(path), encoding)


def _keys_merged(records: pl.DataFrame) -> pl.DataFrame:
    """Merge the JSON keys that are spellings of one name, such as `user_id` and `userId`, if they never disagree."""
    columns: dict[str, pl.Series] = {}
    for column in records:
        first = columns.setdefault(key := plain(column.name), column)
        if first is column:
            continue
        if first.dtype != column.dtype and not (first.dtype.is_nested() or column.dtype.is_nested()):
            first, column = as_text(first), as_text(column)
        if first.dtype == column.dtype and not (first != column).any():
            columns[key] = first.fill_null(column)
        else:
            columns[f" {column.name}"] = records[column.name]  # no plain name has a blank
    return pl.DataFrame(list(columns.values()))


def _kinds(raw: bytes) -> set[str]:
    """Return the suffixes that a file with these first bytes may have."""
    with suppress(puremagic.PureError, ValueError):
        return {match.extension for match in puremagic.magic_string(raw[:1024])}
    return set()


def _is_workbook(raw: bytes, name: str) -> bool:
    members = zipfile.ZipFile(io.BytesIO(raw)).infolist()
    _require_room(sum(member.file_size for member in members), free_memory(), name)
    return any(member.filename.startswith(("xl/", "content.xml")) for member in members)


def _sheets(raw: bytes, name: str, is_rule: bool) -> list[Source]:
    sheets, sources = list(sheets_of(raw)), []
    for sheet in sheets:
        own = f"{name}, sheet {sheet.name!r}" if len(sheets) > 1 else name
        if sheet.continues(sheets[0]):
            sources.append(Source(own, Text(sheet.cells.write_csv(include_header=False)), ",", sheet.rounded))
        else:
            problem = f"{own} has other columns than the first sheet"
            require(not is_rule, f"{problem}. Give them one header, or save each as a file.")
            warn(f"{problem}: {counted(len(sheet.cells), 'row')} left out.")
    return sources


def _within_memory(file: BinaryIO, name: str) -> bytes:
    """Read a file in steps, since only reading tells the size of a pipe or of what is packed."""
    raw, free = io.BytesIO(), free_memory()
    while raw.write(file.read(_BYTES_PER_READ)):
        _require_room(raw.tell(), free, name)
    return raw.getvalue()


def _require_room(size: int, free: int, name: str) -> None:
    most = free // _MEMORY_PER_BYTE
    require(
        size <= most,
        f"{name} unpacks to more than the {most / 1e9:.2f} GB that can be read with {free / 1e9:.1f} GB of memory "
        "free. Keep only the rows and columns that are needed, save it as Parquet, or free more memory.",
    )
