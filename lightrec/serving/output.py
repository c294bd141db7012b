"""Writing frames as they come, so that memory holds one at a time."""

import io
import sys
import tempfile
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import BinaryIO

import polars as pl

from lightrec.errors import LightrecError, require, warn
from lightrec.support.extras import require_extra
from lightrec.support.files import is_stream, replacing
from lightrec.support.text import printable
from lightrec.support.urls import is_url

Frames = Iterable[pl.DataFrame]

# What a spreadsheet would run when it opens a CSV file, unless it is a plain number.
_FORMULA, _NUMBER = r"^\s*[=@+-]|^[\t\r]", r"^[+-]?(\d+[.,]?\d*|\.\d+)([eE][+-]?\d+)?$"
_ROWS_IN_A_SHEET, _CHARACTERS_IN_A_CELL = 2**20 - 1, 2**15 - 1


def write(
    frames: Frames | pl.DataFrame, output: str | Path | None, exact_ids: bool = False, table: str | None = None
) -> None:
    """Write lists in place of a file or a database's table, so that a reader finds the old ones or the new.

    Args:
        frames: What `Run.recommend`, `Run.stream` or `Run.similar` returns.
        output: A file whose suffix names its format, a database's URL, or None for CSV on standard output.
        exact_ids: Whether to keep, in CSV, even the text that a spreadsheet would run as a formula.
        table: With a URL, the table's name.
    """
    frames = [frames] if isinstance(frames, pl.DataFrame) else frames
    require(is_url(output) == bool(table), "--table goes with a database's URL as --output. Give both, or neither.")
    if table:
        require_extra("database", "A database")
        from lightrec.serving.database import replace_rows

        return replace_rows(frames, str(output), table)
    path = None if output is None else Path(output)
    suffix = ".csv" if path is None else path.suffix.lower()
    require(suffix in _WRITERS, f"The output {path} must end in one of {', '.join(_WRITERS)}.")
    if suffix == ".csv" and not exact_ids:
        frames = _neutralised(frames)
    if path is None:
        _write_csv(frames, sys.stdout.buffer)  # UTF-8 under any locale
        return
    path = path.expanduser()
    with nullcontext(path) if is_stream(path) else replacing(path) as partial, partial.open("wb") as file:
        _WRITERS[suffix](frames, file)


def without_formulas(frame: pl.DataFrame) -> pl.DataFrame:
    """Put an apostrophe before each text that a spreadsheet would run as a formula when it opens a CSV file."""
    text = pl.col(pl.String)
    is_formula = text.str.contains(_FORMULA) & ~text.str.contains(_NUMBER)
    return frame.with_columns(pl.when(is_formula).then(text.str.replace("^", "'")).otherwise(text))


def _neutralised(frames: Frames) -> Frames:
    has_warned = False
    for frame in frames:
        plain = without_formulas(frame)
        if not has_warned and not plain.equals(frame):
            warn("Text that a spreadsheet would run as a formula got an apostrophe in front. --exact-ids omits it.")
            has_warned = True
        yield plain


def _write_csv(frames: Frames, file: BinaryIO) -> None:
    for number, frame in enumerate(frames):
        text = frame.write_csv(include_header=number == 0)
        file.write((printable(text) if file.isatty() else text).encode())


def _write_jsonl(frames: Frames, file: BinaryIO) -> None:
    for frame in frames:
        file.write(frame.write_ndjson().encode())


def write_parquet(frames: Frames, file: BinaryIO) -> None:
    # polars cannot append to a Parquet file, but it joins several without loading them.
    with as_os_error(pl.exceptions.ComputeError), tempfile.TemporaryDirectory() as folder:
        parts = []
        for number, frame in enumerate(frames):
            parts.append(Path(folder, f"{number}.parquet"))
            frame.write_parquet(parts[-1])
        pl.scan_parquet(parts, glob=False).sink_parquet(file)


def _write_xlsx(frames: Frames, file: BinaryIO) -> None:
    require_extra("excel", "Writing a workbook")
    from xlsxwriter import Workbook
    from xlsxwriter.exceptions import FileCreateError

    packed = io.BytesIO()  # after a failure, xlsxwriter would write to a closed file
    with as_os_error(FileCreateError), Workbook(packed, {"constant_memory": True}) as book:
        sheet, written = book.add_worksheet(), 0
        for frame in frames:
            require(written + len(frame) <= _ROWS_IN_A_SHEET, "So many rows do not fit a sheet. Write .csv instead.")
            if not written:
                sheet.write_row(0, 0, frame.columns)
            for number, row in enumerate(frame.iter_rows(), written + 1):
                for place, cell in enumerate(row):  # `write` would make formulas and links of text
                    if isinstance(cell, str) and len(cell) > _CHARACTERS_IN_A_CELL:
                        problem = (
                            f"A {frame.columns[place]} of {len(cell):,} characters does not fit a workbook's cell."
                        )
                        raise LightrecError(f"{problem} Write .csv or .parquet instead.")
                    (sheet.write_string if isinstance(cell, str) else sheet.write)(number, place, cell)
            written += len(frame)
    file.write(packed.getbuffer())


@contextmanager
def as_os_error(kind: type[Exception]) -> Iterator[None]:
    """Raise a library's own error for a full disk as an `OSError`."""
    try:
        yield
    except kind as error:
        raise OSError(str(error)) from error


_WRITERS: dict[str, Callable[[Frames, BinaryIO], None]] = {
    ".csv": _write_csv,
    ".parquet": write_parquet,
    ".jsonl": _write_jsonl,
    ".xlsx": _write_xlsx,
}
