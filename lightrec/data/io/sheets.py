"""A workbook's sheets as text, and which of them continue the first."""

from collections.abc import Iterator
from typing import NamedTuple

import fastexcel
import polars as pl

from lightrec.data.io.roles import Columns, plain

_ROWS_SEARCHED_FOR_HEADER = 20


class Sheet(NamedTuple):
    """A sheet that has cells.

    Attributes:
        rounded: For the columns that hold a number too long to be exact, the first such line.
    """

    name: str
    cells: pl.DataFrame
    rounded: dict[int, int]

    @property
    def header(self) -> set[str]:
        """The names in the first of its fullest rows, since a title may stand above them."""
        rows = [[cell for cell in row if cell] for row in self.cells.head(_ROWS_SEARCHED_FOR_HEADER).rows()]
        names = max(rows, key=lambda row: (Columns().is_first_row(row), len(row)))
        return set(map(plain, names))

    def continues(self, first: "Sheet") -> bool:
        """Return whether both have one header, are lists of one column, or are logs of which one has more columns."""
        fewer, more = sorted([self.header, first.header], key=len)
        return fewer == more or len(more) == 1 or (fewer < more and Columns().is_first_row(list(fewer)))


def sheets_of(raw: bytes) -> Iterator[Sheet]:
    """Yield the sheets of a workbook that are not empty."""
    book = fastexcel.read_excel(raw)
    for name in book.sheet_names:
        # A time of day comes as one on the day before a spreadsheet's first.
        cells = _cells(book, name, "string").select(pl.all().str.strip_prefix("1899-12-31 "))
        if not cells.height:
            continue
        are_long, rounded = cells.select(pl.all().str.contains(r"^-?\d{16,}$")), {}
        if are_long.max_horizontal().any():
            for place, (is_long, truths) in enumerate(zip(are_long, _cells(book, name, "boolean"), strict=True)):
                if len(rows := (is_long & truths.is_not_null()).arg_true()):  # only a number has a truth value
                    rounded[place] = rows[0] + 1
        yield Sheet(name, cells, rounded)


def _cells(book: fastexcel.ExcelReader, name: str, dtype: fastexcel.DType) -> pl.DataFrame:
    return book.load_sheet(name, header_row=None, skip_rows=0, dtypes=dtype).to_polars()
