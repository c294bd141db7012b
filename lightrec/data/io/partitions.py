"""Partition folders, such as `date=2024-01-01/` or `2024/01/01/`, whose names are columns of the files within."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Protocol
from urllib.parse import unquote

import polars as pl

from lightrec.data.io.roles import place_of

Cells = dict[str, str | None]

_MISSING = ("", "__HIVE_DEFAULT_PARTITION__")
_DAY = r"(?:^|/)((?:19|20)\d\d)[/-](0?[1-9]|1[012])[/-](0?[1-9]|[12]\d|3[01])(?:/|$)"


class Rows(Protocol):
    """A table that has been opened, and whose columns are read on demand."""

    @property
    def header(self) -> list[str]: ...

    def height(self) -> int: ...

    def sample(self) -> pl.DataFrame: ...

    def pieces(self, places: dict[str, int]) -> Iterator[pl.DataFrame]: ...


def folder_cells(folders: Sequence[str]) -> Cells:
    """Return what the names of a file's folders say of all its rows. A year, a month and a day also make a `date`."""
    pairs = (map(unquote, name.split("=", 1)) for name in folders if re.fullmatch(r"[^=]+=.*", name))
    cells: Cells = {key: None if value in _MISSING else value for key, value in pairs}
    named = {key.lower(): value for key, value in cells.items()}
    day = "/".join(str(named.get(key)) for key in ("year", "month", "day")) if "year" in named else "/".join(folders)
    if "date" not in named and (found := re.search(_DAY, day)):
        cells["date"] = "{}-{:0>2}-{:0>2}".format(*found.groups())
    return cells


@dataclass
class Partition:
    """A file's rows, with a further column for each of its folders' cells that the file itself lacks."""

    rows: Rows
    cells: Cells

    @property
    def header(self) -> list[str]:
        return [*self.rows.header, *self._added]

    def height(self) -> int:
        return self.rows.height()

    def sample(self) -> pl.DataFrame:
        return self.rows.sample().with_columns(pl.lit(of, pl.String).alias(name) for name, of in self._added.items())

    def pieces(self, places: dict[str, int]) -> Iterator[pl.DataFrame]:
        width, added = len(self.rows.header), list(self._added.values())
        own = {role: place for role, place in places.items() if place < width}
        for cells in self.rows.pieces(own or {"": 0}):
            is_row = pl.any_horizontal(pl.exclude("line").is_not_null())  # so that a blank line stays blank
            constants = {role: added[place - width] for role, place in places.items() if role not in own}
            columns = (pl.when(is_row).then(pl.lit(value, pl.String)).alias(role) for role, value in constants.items())
            yield cells.with_columns(columns).select(pl.selectors.by_name("line", *places))

    @property
    def _added(self) -> Cells:
        return {name: value for name, value in self.cells.items() if place_of([name], self.rows.header) is None}
