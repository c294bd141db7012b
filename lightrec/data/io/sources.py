"""Opening users' files as text or as a frame, within the memory that is free. Their contents tell their format."""

import codecs
import csv
import gzip
import io
import logging
import re
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import BinaryIO

import fastexcel
import polars as pl
import puremagic

from lightrec.data.io.frames import Frame
from lightrec.errors import LightrecError, require
from lightrec.support.limits import free_memory

log = logging.getLogger(__name__)

_PARQUET = b"PAR1\x15"  # its first bytes, which puremagic does not know
_ARCHIVES = {".zip", ".7z", ".rar", ".bz2", ".xz", ".zst"}
_MEMORY_PER_BYTE = 6  # while it is decoded: one emoji makes every character take four
_BYTES_PER_READ = 2**24
_READ_ERRORS = (
    OSError,
    EOFError,
    zipfile.BadZipFile,
    zlib.error,
    csv.Error,
    pl.exceptions.PolarsError,
    fastexcel.FastExcelError,
)


class EmptyFile(LightrecError):
    """Among a folder's files, it is a day without events."""


@dataclass(frozen=True)
class Source:
    """A file that has been read once, as a pipe must be.

    Attributes:
        content: Delimited text, or the frame of a format that has types.
        separator: That of the text, if it is known.
        rounded: For a sheet's columns that hold a number too long to be exact, the first such line.
    """

    name: str
    content: str | Frame
    separator: str | None = None
    rounded: dict[int, int] = field(default_factory=dict)

    def require_exact_ids(self, column: int) -> None:
        require(
            column not in self.rounded,
            f"{self.name}, line {self.rounded.get(column)}: an id is stored as a number, of which a spreadsheet keeps "
            "only 15 digits, so that ids would merge. Export it again, with the ids stored as text.",
        )


@contextmanager
def reading(name: object) -> Iterator[None]:
    """Turn the libraries' many failures into one that names the file."""
    try:
        yield
    except _READ_ERRORS as error:
        raise LightrecError(f"{name} cannot be read: {str(error).splitlines()[0][:300]}") from error


def opened(path: Path, encoding: str | None) -> Source:
    require(path.exists(), f"{path} does not exist. Check the path; it is relative to {Path.cwd()}.")
    name = str(path)
    with reading(name), path.open("rb") as file:
        if path.is_file() and file.peek(len(_PARQUET)).startswith(_PARQUET):
            return Source(name, Frame(pl.scan_parquet(path, glob=False)))
        raw = _within_memory(file, name)
        if ".gz" in _kinds(raw):
            raw = _within_memory(gzip.open(io.BytesIO(raw)), name)  # type: ignore[arg-type]  # noqa: SIM115
        if raw.startswith(_PARQUET):
            return Source(name, Frame(pl.scan_parquet(raw)))
        kinds = _kinds(raw)
        if ".xls" in kinds or (".zip" in kinds and _is_workbook(raw, name)):
            return _sheet(raw, name)
        require(
            not kinds & _ARCHIVES, f"{name} is packed in a way that lightrec does not read. Unpack it, or use gzip."
        )
        text = decoded(raw, name, encoding)
        del raw
        if not text or text.isspace():
            raise EmptyFile(f"{name} is empty.")
        if json := re.match(r'\s*(\[)?\s*\{\s*"', text):
            read = pl.read_json if json[1] else pl.read_ndjson
            return Source(name, Frame(_keys_merged(read(text.encode(), infer_schema_length=None)).lazy()))
        return Source(name, text)


def _keys_merged(records: pl.DataFrame) -> pl.DataFrame:
    """Exports that were joined end to end may spell a key in several cases."""
    columns: dict[str, pl.Series] = {}
    for column in records:
        first = columns.setdefault(column.name.lower(), column)
        if first.dtype != column.dtype and not (first.dtype.is_nested() or column.dtype.is_nested()):
            first, column = first.cast(pl.String), column.cast(pl.String)
        if first is not column and first.dtype == column.dtype:
            columns[column.name.lower()] = first.fill_null(column)
    return pl.DataFrame(list(columns.values()))


def decoded(raw: bytes, name: str, encoding: str | None = None) -> str:
    from bs4 import UnicodeDammit  # slow to import

    try:
        other = codecs.lookup(encoding or "cp1252").name
    except LookupError:
        raise LightrecError(f"{encoding} is no encoding. Name one such as utf-8, cp1251 or shift_jis.") from None
    tried = [other] if other.startswith(("utf-16", "utf-32")) and b"\0" in raw[:4] else ["utf-8", other]
    result = UnicodeDammit(raw, user_encodings=tried)
    text, remedy = result.unicode_markup or "", "save it as UTF-8, or for a log, set --data.encoding."
    if not result.detector.markup:  # a byte-order mark at most
        return ""
    is_known = result.original_encoding in (*tried, result.detector.sniffed_encoding)
    require(
        is_known and not result.contains_replacement_characters and "\0" not in text[:4],
        f"{name} is not {' or '.join(tried)} text: {remedy}",
    )
    if result.original_encoding == "cp1252" and not encoding:  # nearly any bytes are valid in it
        log.info("%s is read as Windows-1252. If its letters come out wrong, %s", name, remedy)
    return text


def _kinds(raw: bytes) -> set[str]:
    """The suffixes that a file with these first bytes may have."""
    with suppress(puremagic.PureError, ValueError):
        return {match.extension for match in puremagic.magic_string(raw[:1024])}
    return set()


def _is_workbook(raw: bytes, name: str) -> bool:
    members = zipfile.ZipFile(io.BytesIO(raw)).infolist()
    _require_room(sum(member.file_size for member in members), free_memory(), name)
    return any(member.filename.startswith(("xl/", "content.xml")) for member in members)


def _sheet(raw: bytes, name: str) -> Source:
    book = fastexcel.read_excel(raw)

    def cells(dtype: fastexcel.DType) -> pl.DataFrame:
        return book.load_sheet(0, header_row=None, skip_rows=0, dtypes=dtype).to_polars()

    # A time of day comes as one on the day before a spreadsheet's first.
    sheet = cells("string").select(pl.all().str.strip_prefix("1899-12-31 "))
    if not sheet.height:
        raise EmptyFile(f"{name} is empty in its first sheet, and no other is read.")
    are_long = sheet.select(pl.all().str.contains(r"^-?\d{16,}$"))
    rounded = {}
    if are_long.max_horizontal().any():
        for place, (is_long, truths) in enumerate(zip(are_long, cells("boolean"), strict=True)):
            if len(rows := (is_long & truths.is_not_null()).arg_true()):  # a number has a truth value, and text none
                rounded[place] = rows[0] + 1
    return Source(name, sheet.write_csv(include_header=False), ",", rounded)


def _within_memory(file: BinaryIO, name: str) -> bytes:
    """Only reading tells the size of a pipe, or of what is packed."""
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
