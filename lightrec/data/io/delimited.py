"""Delimited text as a grid. Nothing here guesses a type, so ids stay as they were written."""

import csv
import io
import itertools
import operator
import re
import warnings
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import polars as pl

from lightrec.data.io.cells import require_room_for_rows, trimmed
from lightrec.data.io.dialects import PLAIN, dialect_of, swallows_rows
from lightrec.errors import LightrecError, LightrecWarning, counted

UNIT_SEPARATOR = "\x1f"

_SEPARATORS = ("\t", "::", ",", ";", "|")
_HEAD, _ROWS_SEARCHED_FOR_HEADER = 1_000_000, 100
_LINE_END = re.compile(r"\r\n?|\n")
_CHARACTERS_PER_PIECE, _ROWS_PER_PIECE = 2**23, 2**17
_SPARE = "spare cell"


class Line(NamedTuple):
    """One way to split a line: its 0-based place in the text, the separator, and the cells that this gives."""

    place: int
    separator: str
    cells: list[str]


def first_lines(text: str, given: str | None, otherwise: str) -> list[Line]:
    """The lines that may be a header, each split by the given separator, by each usual one it holds, or `otherwise`."""
    lines = itertools.islice(io.StringIO(text[:_HEAD], newline=None), _ROWS_SEARCHED_FOR_HEADER)
    return [
        Line(place, separator, _split(line.rstrip("\n"), separator))
        for place, line in enumerate(lines)
        if line.strip()
        for separator in ([given] if given else [mark for mark in _SEPARATORS if mark in line] or [otherwise])
    ]


def grid(text: str, first: Line, has_header: bool, places: dict[str, int], source: str) -> pl.DataFrame:
    """The trimmed cells at these `places` of each row from `first` on, under those names, and each row's `line`.

    Only a piece of the text is split at a time, and only these cells are kept of it.
    """
    separator, width, skipped = first.separator, len(first.cells), first.place + has_header
    require_room_for_rows(max(text.count("\n"), text.count("\r")), places, source)
    if len(separator.encode()) > 1:  # polars splits on one byte
        separator = UNIT_SEPARATOR

    def pieces() -> Iterator[str]:
        return (piece.replace(first.separator, separator) for piece in _pieces(text, skipped))

    # One cell more than the first row has: what lands in it belongs to no column.
    wanted = {**places, _SPARE: width}
    if (dialect := dialect_of(text, pieces, separator, width)) == PLAIN:
        chunks = _split_plain(pieces(), separator, wanted, skipped + 1)
    else:
        chunks = _split_marked(dialect.rows(pieces(), separator), wanted, skipped + 1, source)
    frames = []
    for cells in chunks:
        cells = trimmed(cells)
        if len(overlong := cells.drop_nulls(_SPARE)):
            raise LightrecError(
                f"{source}, line {overlong['line'][0]}: more than {width} cells. "
                "Put quotes around cells that hold the separator."
            )
        frames.append(cells.drop(_SPARE))
    return pl.concat(frames)


def sample(text: str, first: Line, rows: int) -> pl.DataFrame:
    """Roughly the cells of so many lines after `first`, to tell what the columns hold."""
    lines = itertools.islice(io.StringIO(text[:_HEAD], newline=None), first.place + 1, first.place + 1 + rows)
    split = (_split(line.rstrip("\n"), first.separator) for line in lines)
    whole = [[cell or None for cell in cells[: len(first.cells)]] for cells in split if len(cells) >= len(first.cells)]
    return pl.DataFrame(whole, dict.fromkeys(map(str, range(len(first.cells))), pl.String), orient="row")


def _pieces(text: str, skipped_lines: int) -> Iterator[str]:
    """Whole lines, which end in a line feed however the file ended them. There is at least one piece."""
    ends = [0, *(match.end() for match in itertools.islice(_LINE_END.finditer(text), skipped_lines))]
    start = ends[-1] if len(ends) > skipped_lines else len(text)
    while True:
        end = match.end() if (match := _LINE_END.search(text, start + _CHARACTERS_PER_PIECE)) else len(text)
        yield text[start:end].replace("\r\n", "\n").replace("\r", "\n")
        if (start := end) == len(text):
            return


def _split_plain(pieces: Iterable[str], separator: str, places: dict[str, int], line: int) -> Iterator[pl.DataFrame]:
    header = separator.join(map(str, range(places[_SPARE] + 1))) + "\n"
    for piece in pieces:
        rows = pl.scan_csv(
            (header + piece).encode(),
            separator=separator,
            quote_char=None,
            infer_schema=False,
            truncate_ragged_lines=True,
        )
        cells = rows.select(**{name: pl.col(str(place)) for name, place in places.items()}).collect()
        yield cells.with_row_index("line", offset=line)
        line += len(cells)


def _split_marked(reader: Any, places: dict[str, int], line: int, source: str) -> Iterator[pl.DataFrame]:
    """polars would fail on 12" vinyl without naming the line, and silently drop the inner quotes of "a "b" c"."""
    schema = {"line": pl.UInt32, **dict.fromkeys(places, pl.String)}
    pick, padding, rows, start = operator.itemgetter(*places.values()), [""] * (places[_SPARE] + 1), [], line
    swallowing: list[int] = []
    try:
        for row in reader:
            rows.append((start, *pick(row + padding)))
            if line + reader.line_num > start + 1 and swallows_rows(row, reader.dialect.delimiter, places[_SPARE]):
                swallowing.append(start)
            start = line + reader.line_num
            if len(rows) == _ROWS_PER_PIECE:
                yield pl.DataFrame(rows, schema, orient="row")
                rows = []
    except csv.Error as error:
        raise LightrecError(
            f"{source}, line {start}: a quote that does not enclose a cell ({error}). "
            "Put quotes around the cell, and double those within it."
        ) from error
    if swallowing:
        message = (
            f"{source}, line {swallowing[0]}: quotes join lines that look like rows of their own into one cell "
            f"({counted(len(swallowing), 'such cell')}). If they are rows, put quotes around each cell that has one."
        )
        warnings.warn(message, LightrecWarning, stacklevel=2)
    yield pl.DataFrame(rows, schema, orient="row")


def _split(line: str, separator: str) -> list[str]:
    cells = next(csv.reader([line.replace(separator, UNIT_SEPARATOR)], delimiter=UNIT_SEPARATOR, skipinitialspace=True))
    return [cell.replace(UNIT_SEPARATOR, separator).strip() for cell in cells]
