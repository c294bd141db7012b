"""Opening users' files as text or as a frame, within the memory that is free."""

import csv
import gzip
import logging
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import charset_normalizer
import fastexcel
import polars as pl

from lightrec.data.io.cells import require_room_for_rows
from lightrec.errors import LightrecError, require
from lightrec.support.limits import free_memory

log = logging.getLogger(__name__)

_PARQUET, _SHEETS = (".parquet", ".pq"), (".xlsx", ".xls", ".ods")
_ARCHIVES, _JSON = (".zip", ".7z", ".rar", ".tar", ".tgz", ".bz2", ".xz", ".zst"), (".json", ".jsonl", ".ndjson")
_MEMORY_PER_BYTE = 6  # while it is decoded: one emoji makes every character take four
_READ_ERRORS = (
    OSError,
    EOFError,
    zipfile.BadZipFile,
    zlib.error,
    csv.Error,
    pl.exceptions.PolarsError,
    fastexcel.FastExcelError,
)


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
    # Not preemptive, or a `charset=` in some cell would choose the encoding.
    match = charset_normalizer.from_bytes(
        raw, cp_isolation=candidates, threshold=1.0, preemptive_behaviour=False
    ).best()
    remedy = "save it as UTF-8, or for a log, set --data.encoding."
    if match is None:
        raise LightrecError(f"{name} is not {' or '.join(candidates)} text: {remedy}")
    if match.encoding == "cp1252" and not encoding:  # nearly any bytes are valid in it
        log.info("%s is read as Windows-1252. If its letters come out wrong, %s", name, remedy)
    return str(match)


def read_text(path: Path, encoding: str | None) -> str:
    suffix = path.suffix.lower()
    require(suffix not in _ARCHIVES, f"{path} is packed in a way that lightrec does not read. Unpack it, or use gzip.")
    require(suffix not in _JSON, f"{path} is JSON, which lightrec does not read. Save it as CSV or Parquet.")
    return decoded(_unpacked(path), str(path), encoding)


def read_delimited(path: Path, encoding: str | None, separator: str | None = None) -> tuple[str, str | None]:
    """Any table as delimited text, and its separator if that is known."""
    if is_parquet(path):
        flat = [name for name, dtype in parquet_schema(path).items() if not dtype.is_nested()]
        text, separator = pl.DataFrame(list(map(as_text, read_parquet(path, flat)))).write_csv(), ","
    elif path.suffix.lower() in _SHEETS:
        text, separator = _sheet_as_csv(path), ","
    else:
        text = read_text(path, encoding)
    require(text and not text.isspace(), f"{path} is empty.")
    return text, separator


def is_parquet(path: Path) -> bool:
    return path.suffix.lower() in _PARQUET


def parquet_schema(path: Path) -> pl.Schema:
    return pl.scan_parquet(path, glob=False).collect_schema()


def read_parquet(path: Path, columns: list[str]) -> pl.DataFrame:
    table = pl.scan_parquet(path, glob=False)
    require_room_for_rows(table.select(pl.len()).collect().item(), columns, path)
    return table.select(pl.selectors.by_name(columns)).collect()


def as_text(column: pl.Series) -> pl.Series:
    if column.dtype.is_float():  # one missing value turns a pandas column of whole numbers into floats
        return column.fill_nan(None).cast(pl.String).str.strip_suffix(".0")
    return column.cast(pl.String)


def _sheet_as_csv(path: Path) -> str:
    if zipfile.is_zipfile(path):
        with zipfile.ZipFile(path) as archive:
            _require_room(sum(member.file_size for member in archive.infolist()), free_memory(), path)
    sheet = fastexcel.read_excel(path).load_sheet(0, header_row=None, skip_rows=0, dtypes="string").to_polars()
    return sheet.write_csv(include_header=False)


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
