"""Delimited text as a grid. Nothing here guesses a type, so ids stay as they were written."""

import csv
import itertools
import operator
import re
import warnings
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import polars as pl

from lightrec.data.io.cells import require_room_for_rows, trimmed
from lightrec.data.io.dialects import (
    PLAIN,
    QUOTED,
    Dialect,
    dialect_of,
    may_be_unquoted,
    may_swallow_rows,
    swallows_rows,
)
from lightrec.errors import LightrecError, LightrecWarning, counted

UNIT_SEPARATOR = "\x1f"

_SEPARATORS = ("\t", "::", ",", ";", "|")
_ROWS_SEARCHED_FOR_HEADER = 100
_LINE_END, _LINE = re.compile(r"\r\n?|\n"), re.compile(r"([^\r\n]*)(?:\r\n?|\n|$)")
_CHARACTERS_PER_PIECE, _ROWS_PER_PIECE = 2**23, 2**17
_SPARE = "spare cell"


class Line(NamedTuple):
    """One way to split a line: its 0-based place in the text, the separator, and the cells that this gives."""

    place: int
    separator: str
    cells: list[str]
    height: int = 1  # more, if a quoted cell holds a line break


def first_lines(text: str, given: str | None, otherwise: str) -> list[Line]:
    """The lines that may be a header, each split by the given separator, by each usual one it holds, or `otherwise`."""
    lines = [match[1] + "\n" for match in itertools.islice(_LINE.finditer(text), _ROWS_SEARCHED_FOR_HEADER)]
    return [
        _split(lines, place, separator)
        for place, line in enumerate(lines)
        if line.strip()
        for separator in ([given] if given else [mark for mark in _SEPARATORS if mark in line] or [otherwise])
    ]


@dataclass(frozen=True)
class Grid:
    """The rows of a text, from its `first` on. Only a piece of it is split at a time."""

    text: str
    first: Line
    source: str

    def sample(self, rows: int) -> pl.DataFrame:
        """So many rows after the first, to tell what the columns hold. Each column's name is its place."""
        width, found = len(self.first.cells), []
        with suppress(csv.Error):  # `cells` will name the line
            for row in itertools.islice(self._dialect.rows(self._pieces(True), self._separator), rows):
                found.append([cell.strip() or None for cell in (row + [""] * width)[:width]])
        schema = dict.fromkeys(map(str, range(width)), pl.String)
        return pl.DataFrame([row for row in found if any(row)], schema, orient="row")

    def cells(self, places: dict[str, int], has_header: bool) -> pl.DataFrame:
        """The trimmed cells at these `places` of each row, under those names, and each row's `line`."""
        require_room_for_rows(max(self.text.count("\n"), self.text.count("\r")), places, self.source)
        width, line, pieces = len(self.first.cells), self._skipped(has_header) + 1, self._pieces(has_header)
        # One cell more than the first row has: what lands in it belongs to no column.
        wanted = {**places, _SPARE: width}
        if self._dialect == PLAIN:
            chunks = _split_plain(pieces, self._separator, wanted, line)
        else:
            chunks = _split_marked(self._dialect.rows(pieces, self._separator), wanted, line, self.source)
        frames = []
        for cells in map(trimmed, chunks):
            if len(overlong := cells.drop_nulls(_SPARE)):
                raise LightrecError(
                    f"{self.source}, line {overlong['line'][0]}: more than {width} cells. "
                    "Put quotes around cells that hold the separator."
                )
            frames.append(cells.drop(_SPARE))
        return pl.concat(frames)

    @property
    def _separator(self) -> str:
        return self.first.separator if len(self.first.separator.encode()) == 1 else UNIT_SEPARATOR  # as polars needs

    @cached_property
    def _dialect(self) -> Dialect:
        return dialect_of(self.text, lambda: self._pieces(False), self._separator, len(self.first.cells))

    def _skipped(self, has_header: bool) -> int:
        return self.first.place + has_header * self.first.height

    def _pieces(self, has_header: bool) -> Iterator[str]:
        for piece in _pieces(self.text, self._skipped(has_header)):
            # Files that were joined end to end leave their byte-order marks.
            yield piece.replace(self.first.separator, self._separator).replace("\ufeff", "")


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
            spans_lines = line + reader.line_num > start + 1
            if (
                spans_lines
                and reader.dialect.quoting != csv.QUOTE_NONE
                and may_swallow_rows(row, reader.dialect.delimiter, places[_SPARE])
            ):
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


def _split(lines: list[str], place: int, separator: str) -> Line:
    """By its quotes, if they enclose cells."""
    plain = lines[place].split(separator)
    if '"' in lines[place]:
        for dialect in (QUOTED, QUOTED._replace(has_escapes=True)):
            reader = dialect.rows((line.replace(separator, UNIT_SEPARATOR) for line in lines[place:]), UNIT_SEPARATOR)
            with suppress(csv.Error):
                cells = [cell.replace(UNIT_SEPARATOR, separator) for cell in next(reader)]
                if not (may_be_unquoted(separator) and swallows_rows(cells, separator, len(plain))):
                    return Line(place, separator, [cell.strip() for cell in cells], reader.line_num)
    return Line(place, separator, [cell.strip() for cell in plain if cell.strip() or separator != " "])
