"""Delimited text: its separator, its quotes and its escapes. No type is guessed, so ids stay as they were written."""

import csv
import io
import itertools
import operator
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any, NamedTuple

import polars as pl

from lightrec.data.io.text import Text
from lightrec.errors import LightrecError

UNIT_SEPARATOR = "\x1f"
SAMPLE_ROWS = 200  # which tell what a table's columns hold

_SEPARATORS = ("\t", "::", ",", ";", "|")
_ROWS_SEARCHED_FOR_HEADER = 100
_LINE_END, _LINE = re.compile(r"\r\n?|\n"), re.compile(r"([^\r\n]*)(?:\r\n?|\n|$)")
_CHARACTERS_PER_PIECE, _ROWS_PER_PIECE = 2**23, 2**17
_SPARE = "spare cell"
_DUMPED_CONTROLS = {"t": "\\\t", "n": "\\\n", "r": "\\\n", "N": ""}  # which `csv` would read as letters
_DUMP_SIGNS = r"""\\["']|(^|[\r\n{0}])\\N([\r\n{0}]|$)"""

csv.field_size_limit(2**31 - 1)


class Dialect(NamedTuple):
    """How a file marks the cells that hold its separator: by quotes, by backslashes, by both or by neither."""

    has_quotes: bool
    has_escapes: bool = False

    def rows(self, pieces: Iterable[str], separator: str) -> Any:
        """Return a `csv.reader` of these pieces of text."""
        if self.has_escapes:
            pieces = (re.sub(r"\\(.)", lambda escape: _DUMPED_CONTROLS.get(escape[1], escape[0]), of) for of in pieces)
        return csv.reader(
            itertools.chain.from_iterable(map(io.StringIO, pieces)),
            delimiter=separator,
            quoting=csv.QUOTE_MINIMAL if self.has_quotes else csv.QUOTE_NONE,
            escapechar="\\" if self.has_escapes else None,
            skipinitialspace=True,
            strict=True,
        )


PLAIN, QUOTED = Dialect(has_quotes=False), Dialect(has_quotes=True)


class Line(NamedTuple):
    """One way to split a line: its 0-based place in the text, the separator, and the cells that this gives."""

    place: int
    separator: str
    cells: list[str]
    height: int = 1  # more, if a quoted cell holds a line break


def first_lines(text: str, given: str | None, otherwise: str) -> list[Line]:
    """Split each line that may be a header by the given separator, by each usual one that it holds, or `otherwise`."""
    lines = [match[1] + "\n" for match in itertools.islice(_LINE.finditer(text), _ROWS_SEARCHED_FOR_HEADER)]
    return [
        _split(lines, place, separator)
        for place, line in enumerate(lines)
        if line.strip()
        for separator in ([given] if given else [mark for mark in _SEPARATORS if mark in line] or [otherwise])
    ]


def distinct_names(header: Iterable[str]) -> list[str]:
    """Return a name for each column, numbering those that are blank or repeated."""
    names = [cell or f"column {place}" for place, cell in enumerate(header)]
    return [name if name not in names[:place] else f"{name} {place}" for place, name in enumerate(names)]


@dataclass
class Grid:
    """The rows of a text, from its `first` on. Only a piece of the text is split at a time."""

    text: Text
    first: Line
    source: str
    has_header: bool = True

    @property
    def header(self) -> list[str]:
        return distinct_names(cell if self.has_header else "" for cell in self.first.cells)

    def height(self) -> int:
        return max(self.text.count("\n"), self.text.count("\r"))

    def sample(self) -> pl.DataFrame:
        """Return some rows from below the first, without its repeats: joined files repeat their header."""
        found = []
        with suppress(csv.Error):  # `pieces` will name the line
            for row in itertools.islice(self._dialect.rows(self._texts(True), self._separator), SAMPLE_ROWS):
                found.append([cell.strip() for cell in (row + [""] * self._width)[: self._width]])
        rows = [[cell or None for cell in row] for row in found if any(row) and row != self.first.cells]
        return pl.DataFrame(rows, dict.fromkeys(self.header, pl.String), orient="row")

    def pieces(self, places: dict[str, int]) -> Iterator[pl.DataFrame]:
        """Yield the cells at these places, under those names, with each row's `line`."""
        split = self._split_plain if self._dialect == PLAIN else self._split_marked
        # One cell more than the first row has: what lands in it belongs to no column.
        for cells in split({**places, _SPARE: self._width}, self._skipped(self.has_header) + 1):
            if len(overlong := cells["line"].filter(cells[_SPARE].str.strip_chars() != "")):
                problem = f"{self.source}, line {overlong[0]}: more than {self._width} cells."
                raise LightrecError(f"{problem} Put quotes around cells that hold the separator.")
            yield cells.drop(_SPARE)

    @property
    def _width(self) -> int:
        return len(self.first.cells)

    @property
    def _separator(self) -> str:
        return self.first.separator if len(self.first.separator.encode()) == 1 else UNIT_SEPARATOR  # as polars needs

    @cached_property
    def _dialect(self) -> Dialect:
        """The first dialect by which every row has as many cells, or else the usual one, which will name the fault."""
        text, separator, mark = self.text, self._separator, re.escape(self._separator)
        candidates = [usual := QUOTED if text.count('"') else PLAIN]
        if usual is QUOTED and (_may_be_unquoted(separator) or self._width == 1):
            quotes_all = re.match(f'"[^"\n]*"{mark}"', next(self._texts(False)))
            candidates += [] if quotes_all else [PLAIN]
        if text.count("\\"):
            escaped = [dialect._replace(has_escapes=True) for dialect in candidates]
            # A dump has no backslash but those that escape something, as a Windows path or account has.
            only_escapes = {mark for of in text.pieces() for mark in re.findall(r"(?s)\\(.)", of)} <= set(
                f"\\\"'\r\ntnrN0{separator}"
            )
            is_doubled = _may_be_unquoted(separator) and self._has(r"\\\\")  # in a CSV file, that is a network path
            if only_escapes and (is_doubled or self._has(_DUMP_SIGNS.format(mark))):
                candidates = escaped + candidates
            elif self._has(rf'\\["\r\n{mark}]'):
                candidates += escaped
        trials = [(of, self._width) for of in candidates]
        if PLAIN not in candidates and not self._has(f'(?m)(^|{mark}) *"[^"\n]*" *({mark}|\r?$)'):
            trials.append((PLAIN, self._width))  # no quotes enclose a cell, so they may all be strays
        if len(trials) == 1:
            return usual
        trials += [(of, 0) for of in candidates]
        return next((of for of, least in trials if self._fits(of, least)), usual)

    def _has(self, pattern: str) -> bool:
        return any(re.search(pattern, piece) for piece in self.text.pieces())

    def _fits(self, dialect: Dialect, least_cells: int) -> bool:
        reader, lines, width = dialect.rows(self._texts(False), self._separator), 0, self._width
        with suppress(csv.Error):
            for cells in reader:
                spans_lines, lines = reader.line_num > lines + 1, reader.line_num
                if cells and (len(cells) < least_cells or any(cells[width:])):
                    return False
                if spans_lines and dialect.has_quotes and self._holds_rows(cells):
                    return False
            return True
        return False

    def _holds_rows(self, cells: list[str]) -> bool:
        """Return whether a row that spans lines holds other rows, and not prose with a blank after each comma."""
        further, separator = "".join(cell.partition("\n")[2] for cell in cells), self._separator
        is_prose = further.count(separator) == further.count(f"{separator} ") > 0 and not self._is_spaced
        return not is_prose and _swallows_rows(cells, separator, self._width)

    @cached_property
    def _is_spaced(self) -> bool:
        return f"{self._separator} " in next(self._texts(False)).partition("\n")[0]

    def _skipped(self, skips_first: bool) -> int:
        return self.first.place + skips_first * self.first.height

    def _texts(self, skips_first: bool) -> Iterator[str]:
        """Yield one or more runs of whole lines, which end in a line feed however the file ended them."""
        skipped = self._skipped(skips_first)
        for text in self.text.pieces():
            ends = [0, *(match.end() for match in itertools.islice(_LINE_END.finditer(text), skipped))]
            start, end, skipped = ends[-1] if len(ends) > skipped else len(text), -1, max(skipped - len(ends) + 1, 0)
            while end < len(text):
                end = match.end() if (match := _LINE_END.search(text, start + _CHARACTERS_PER_PIECE)) else len(text)
                lines, start = text[start:end].replace("\r\n", "\n").replace("\r", "\n"), end
                # Files that were joined end to end leave their byte-order marks.
                yield lines.replace(self.first.separator, self._separator).replace("\ufeff", "")

    def _split_plain(self, places: dict[str, int], line: int) -> Iterator[pl.DataFrame]:
        header = self._separator.join(map(str, range(self._width + 1))) + "\n"
        scan = partial(pl.scan_csv, quote_char=None, infer_schema=False, truncate_ragged_lines=True)
        for text in self._texts(self.has_header):
            rows = scan((header + text).encode(), separator=self._separator)
            cells = rows.select(**{name: pl.col(str(place)) for name, place in places.items()}).collect()
            yield cells.with_row_index("line", offset=line)
            line += len(cells)

    def _split_marked(self, places: dict[str, int], line: int) -> Iterator[pl.DataFrame]:
        """Split with `csv`, since polars fails on 12" vinyl without a line, and drops the quotes within "a "b" c"."""
        reader = self._dialect.rows(self._texts(self.has_header), self._separator)
        schema = {"line": pl.UInt32, **dict.fromkeys(places, pl.String)}
        pick, padding, rows, start = operator.itemgetter(*places.values()), [""] * (self._width + 1), [], line
        swallowing, spanning = [], 0
        try:
            for row in reader:
                rows.append((start, *pick(row + padding)))
                if self._dialect.has_quotes and line + reader.line_num > start + 1:
                    spanning += 1
                    if self._holds_rows(row) or _has_tight_lines(row, self._separator):
                        swallowing.append(start)
                start = line + reader.line_num
                if len(rows) == _ROWS_PER_PIECE:
                    yield pl.DataFrame(rows, schema, orient="row")
                    rows = []
        except csv.Error as error:
            problem = f"{self.source}, line {start}: a quote that does not enclose a cell ({error})."
            raise LightrecError(f"{problem} Put quotes around the cell, and double those within it.") from error
        if 2 * len(swallowing) > spanning:  # where line breaks in cells are usual, a few look like rows by chance
            raise LightrecError(
                f"{self.source}, line {swallowing[0]}: quotes join lines that look like rows of their own into one "
                "cell. Put quotes around each cell that has one, and double those within it, or save it as Parquet."
            )
        yield pl.DataFrame(rows, schema, orient="row")


def _split(lines: list[str], place: int, separator: str) -> Line:
    """Split one line into cells, by its quotes if they enclose cells."""
    plain = lines[place].split(separator)
    if '"' in lines[place]:
        for dialect in (QUOTED, QUOTED._replace(has_escapes=True)):
            reader = dialect.rows((line.replace(separator, UNIT_SEPARATOR) for line in lines[place:]), UNIT_SEPARATOR)
            with suppress(csv.Error):
                cells = [cell.replace(UNIT_SEPARATOR, separator) for cell in next(reader)]
                may_be_stray = _may_be_unquoted(separator) or len(cells) == len(plain)
                if not (may_be_stray and _swallows_rows(cells, separator, len(plain))):
                    return Line(place, separator, [cell.strip() for cell in cells], reader.line_num)
    return Line(place, separator, [cell.strip() for cell in plain if cell.strip() or separator != " "])


def _may_be_unquoted(separator: str) -> bool:
    # Exports choose a tab, a bar or :: because no cell holds one, and then often quote nothing.
    return separator not in (",", ";", " ")


def _swallows_rows(cells: list[str], separator: str, width: int) -> bool:
    """Return whether a row that spans lines would, without its quotes, hold several whole rows."""
    return sum(line.count(separator) == width - 1 for line in separator.join(cells).split("\n") if line) > 1


def _has_tight_lines(cells: list[str], separator: str) -> bool:
    """Return whether a row's lines look like rows of any width, which is too little to choose a dialect by."""
    further = [line for cell in cells for line in cell.split("\n")[1:] if line]
    tight = rf"[^\d\s]{re.escape(separator)}\S|\S{re.escape(separator)}[^\d\s]"  # unlike in prose, or in 1,000
    return bool(further) and all(re.search(tight, line) for line in further)
