"""How a delimited file marks the cells that hold its separator: by quotes, by backslashes, or not at all."""

import csv
import io
import itertools
import re
from collections.abc import Callable, Iterable, Iterator
from typing import Any, NamedTuple

Pieces = Callable[[], Iterable[str]]

_DUMPED_CONTROLS = {"t": "\\\t", "n": "\\\n", "r": "\\\n", "N": ""}

_DUMP_SIGNS = r"""\\["']|(^|[\r\n{0}])\\N([\r\n{0}]|$)"""

csv.field_size_limit(2**31 - 1)


class Dialect(NamedTuple):
    has_quotes: bool
    has_escapes: bool

    def rows(self, pieces: Iterable[str], separator: str) -> Any:
        """A `csv.reader`."""
        return csv.reader(
            _lines(map(_with_real_controls, pieces) if self.has_escapes else pieces),
            delimiter=separator,
            quoting=csv.QUOTE_MINIMAL if self.has_quotes else csv.QUOTE_NONE,
            escapechar="\\" if self.has_escapes else None,
            skipinitialspace=True,
            strict=True,
        )


PLAIN, QUOTED = Dialect(False, False), Dialect(True, False)


def dialect_of(text: str, pieces: Pieces, separator: str, width: int) -> Dialect:
    """The first by which every row has `width` cells, or else the usual one, whose reading will name the fault."""
    usual = QUOTED if '"' in text else PLAIN
    candidates = [usual]
    if usual is QUOTED and (may_be_unquoted(separator) or width == 1):
        quotes_all = re.match(f'"[^"\n]*"{re.escape(separator)}"', next(iter(pieces())))
        candidates += [] if quotes_all else [PLAIN]
    if "\\" in text:
        mark, escaped = re.escape(separator), [dialect._replace(has_escapes=True) for dialect in candidates]
        # A dump has no backslash but those that escape something, as a Windows path or account has.
        only_escapes = set(re.findall(r"(?s)\\(.)", text)) <= set(f"\\\"'\r\ntnrN0{separator}")
        is_doubled = may_be_unquoted(separator) and "\\\\" in text  # in a CSV file, that is a network path
        if only_escapes and (is_doubled or re.search(_DUMP_SIGNS.format(mark), text)):
            candidates = escaped + candidates
        elif re.search(rf'\\["\r\n{mark}]', text):
            candidates += escaped
    if len(candidates) == 1:
        return usual
    fitting = (
        of for least in (width, 0) for of in candidates if _fits(of, pieces(), separator, range(least, width + 1))
    )
    return next(fitting, usual)


def may_be_unquoted(separator: str) -> bool:
    """Exports choose a tab, a bar or `::` because no cell holds one, and then often quote nothing."""
    return separator not in (",", ";", " ")


def swallows_rows(cells: list[str], separator: str, width: int) -> bool:
    """Whether a row that spans lines would, without its quotes, hold several whole rows."""
    return sum(line.count(separator) == width - 1 for line in separator.join(cells).split("\n") if line) > 1


def may_swallow_rows(cells: list[str], separator: str, width: int) -> bool:
    """Also if they would be rows of other widths, which is too little to choose a dialect by."""
    further = [line for cell in cells for line in cell.split("\n")[1:] if line]
    tight = rf"[^\d\s]{re.escape(separator)}\S|\S{re.escape(separator)}[^\d\s]"  # unlike in prose, or in 1,000
    return swallows_rows(cells, separator, width) or (bool(further) and all(re.search(tight, line) for line in further))


def _fits(dialect: Dialect, pieces: Iterable[str], separator: str, widths: range) -> bool:
    reader, lines, width = dialect.rows(pieces, separator), 0, widths[-1]
    try:
        for cells in reader:
            spans_lines, lines = reader.line_num > lines + 1, reader.line_num
            if cells and (len(cells) < widths[0] or any(cells[width:])):
                return False
            if spans_lines and dialect.has_quotes and swallows_rows(cells, separator, width):
                return False
    except csv.Error:
        return False
    return True


def _lines(pieces: Iterable[str]) -> Iterator[str]:
    return itertools.chain.from_iterable(map(io.StringIO, pieces))


def _with_real_controls(text: str) -> str:
    """A database writes a tab as `\\t` and a missing value as `\\N`, but `csv` would read those as letters."""
    return re.sub(r"\\(.)", lambda escape: _DUMPED_CONTROLS.get(escape[1], escape[0]), text)
