"""Delimited text as a grid. Nothing here guesses a type, so ids stay as they were written."""

import csv
import io
import itertools
from typing import NamedTuple

import polars as pl

from lightrec.errors import LightrecError

UNIT_SEPARATOR = "\x1f"

_SEPARATORS = ("\t", "::", ",", ";", "|")
_ROWS_SEARCHED_FOR_HEADER = 100


class Line(NamedTuple):
    """One way to split a line: its 0-based place in the text, the separator, and the cells that this gives."""

    place: int
    separator: str
    cells: list[str]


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
    if has_quotes := '"' in widened:
        widened = _requoted(widened, separator, source, skipped)
    cells = pl.read_csv(widened.encode(), separator=separator, infer_schema=False, truncate_ragged_lines=True)
    lines = pl.int_range(len(cells), eager=True) + skipped + 1
    if has_quotes:  # a cell in quotes may span lines
        breaks = cells.select(pl.all().str.count_matches("\n", literal=True)).sum_horizontal()
        lines += breaks.cum_sum() - breaks
    if len(overlong := (cells.to_series(width).str.strip_chars() != "").arg_true()):
        raise LightrecError(
            f"{source}, line {lines[overlong[0]]}: more than {width} cells. "
            "Put quotes around cells that hold the separator."
        )
    return cells.select(line=lines.cast(pl.UInt32), **{name: pl.nth(place) for name, place in places.items()})


def _requoted(text: str, separator: str, source: str, first_line: int) -> str:
    """polars would fail on 12" vinyl without naming the line, and silently drop the inner quotes of "a "b" c"."""
    rows = csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True, strict=True)
    writer, lines_read = csv.writer(plain := io.StringIO(), delimiter=separator, lineterminator="\n"), 0
    try:
        for row in rows:
            writer.writerow(row)
            lines_read = rows.line_num
    except csv.Error as error:
        raise LightrecError(
            f"{source}, line {first_line + lines_read}: a quote that does not enclose a cell ({error}). "
            "Put quotes around the cell, and double those within it."
        ) from error
    return plain.getvalue()


def _split(line: str, separator: str) -> list[str]:
    cells = next(csv.reader([line.replace(separator, UNIT_SEPARATOR)], delimiter=UNIT_SEPARATOR, skipinitialspace=True))
    return [cell.replace(UNIT_SEPARATOR, separator).strip() for cell in cells]
