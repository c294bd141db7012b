"""Delimited text as a grid. Nothing here guesses a type, so ids stay as they were written."""

import csv
import io
import itertools
import re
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
    # Where no cell opens with a quote, as in 12" vinyl, quotes are letters like any other.
    quote = '"' if '\n"' in widened or f'{separator}"' in widened else None
    try:
        cells = pl.read_csv(
            widened.encode(), separator=separator, quote_char=quote, infer_schema=False, truncate_ragged_lines=True
        )
    except pl.exceptions.ComputeError:
        _require_paired_quotes(widened, separator, source, skipped)
        raise
    lines = pl.int_range(len(cells), eager=True) + skipped + 1
    if quote:  # a cell in quotes may span lines
        breaks = cells.select(pl.all().str.count_matches("\n", literal=True)).sum_horizontal()
        lines += breaks.cum_sum() - breaks
    if len(overlong := (cells.to_series(width).str.strip_chars() != "").arg_true()):
        raise LightrecError(
            f"{source}, line {lines[overlong[0]]}: more than {width} cells. "
            "Put quotes around cells that hold the separator."
        )
    return cells.select(line=lines.cast(pl.UInt32), **{name: pl.nth(place) for name, place in places.items()})


def _require_paired_quotes(text: str, separator: str, source: str, first_line: int) -> None:
    """polars does not say where a quote confused it."""
    inside = f"[^\n{re.escape(separator)}]"
    for match in re.finditer(f'(?<!{inside})"(?:[^"]|"")*+"(?!{inside})|(")', text):
        if match[1]:
            line = first_line + text.count("\n", 0, match.start())
            raise LightrecError(
                f"{source}, line {line}: a quote that does not enclose a cell. Put quotes around the cell, "
                "and double those within it."
            )


def _split(line: str, separator: str) -> list[str]:
    cells = next(csv.reader([line.replace(separator, UNIT_SEPARATOR)], delimiter=UNIT_SEPARATOR))
    return [cell.replace(UNIT_SEPARATOR, separator).strip() for cell in cells]
