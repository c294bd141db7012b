"""Writing frames as they come, so that memory holds one at a time."""

import sys
import tempfile
import warnings
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import BinaryIO

import polars as pl

from lightrec.errors import LightrecWarning, require
from lightrec.files import replacing

Frames = Iterable[pl.DataFrame]

# What a spreadsheet would run when it opens a CSV file. A negative number is safe.
_FORMULA = r"^[=@]|^[+-].*[^\d.]"
_ROWS_IN_A_SHEET = 2**20 - 1


def write(frames: Frames, path: Path | None) -> None:
    """To a file of the format that its suffix names, or else as CSV to standard output."""
    if path is None:
        _write_csv(frames, sys.stdout.buffer)  # UTF-8 under any locale
        return
    require(path.suffix.lower() in _WRITERS, f"The output {path} must end in one of {', '.join(_WRITERS)}.")
    with replacing(path.expanduser()) as partial, partial.open("wb") as file:
        _WRITERS[path.suffix.lower()](frames, file)


def as_plain_text(column: str) -> pl.Expr:
    """A label for a CSV file, with the apostrophe that keeps a spreadsheet from running it."""
    label = pl.col(column)
    return pl.when(label.str.contains(_FORMULA)).then("'" + label).otherwise(label).alias(column)


def _write_csv(frames: Frames, file: BinaryIO) -> None:
    has_formulas = False
    for number, frame in enumerate(frames):
        if "title" in frame:
            frame = frame.with_columns(as_plain_text("title"))
        has_formulas |= any(column.str.contains(_FORMULA).any() for column in frame.select(pl.col(pl.String)))
        file.write(frame.write_csv(include_header=number == 0).encode())
    if has_formulas:
        message = "Ids are written exactly, and a spreadsheet would take some for formulas. For one, write an .xlsx."
        warnings.warn(message, LightrecWarning, stacklevel=2)


def _write_jsonl(frames: Frames, file: BinaryIO) -> None:
    for frame in frames:
        file.write(frame.write_ndjson().encode())


def _write_parquet(frames: Frames, file: BinaryIO) -> None:
    # polars cannot append to a Parquet file, but it joins several without loading them.
    with tempfile.TemporaryDirectory() as folder:
        parts = []
        for number, frame in enumerate(frames):
            parts.append(Path(folder, f"{number}.parquet"))
            frame.write_parquet(parts[-1])
        pl.scan_parquet(parts, glob=False).sink_parquet(file)


def _write_xlsx(frames: Frames, file: BinaryIO) -> None:
    from xlsxwriter import Workbook

    with Workbook(file, {"constant_memory": True}) as book:
        sheet, written = book.add_worksheet(), 0
        for frame in frames:
            require(written + len(frame) <= _ROWS_IN_A_SHEET, "So many rows do not fit a sheet. Write .csv instead.")
            if not written:
                sheet.write_row(0, 0, frame.columns)
            for number, row in enumerate(frame.iter_rows(), written + 1):
                for place, cell in enumerate(row):  # `write` would make formulas and links of text
                    (sheet.write_string if isinstance(cell, str) else sheet.write)(number, place, cell)
            written += len(frame)


_WRITERS: dict[str, Callable[[Frames, BinaryIO], None]] = {
    ".csv": _write_csv,
    ".parquet": _write_parquet,
    ".jsonl": _write_jsonl,
    ".xlsx": _write_xlsx,
}
