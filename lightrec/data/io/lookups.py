"""Tables about users or items: lists of ids, pairs, titles and catalogues. A header is optional."""

import warnings
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any, Literal

import polars as pl

from lightrec.data.ids import Ids, other_spellings
from lightrec.data.io import delimited, guesses
from lightrec.data.io.cells import as_text, distinct_names, require_exact_floats, trimmed
from lightrec.data.io.columns import USUAL_NAMES, place_of, plain
from lightrec.data.io.delimited import UNIT_SEPARATOR, Grid, Line
from lightrec.data.io.folders import name_of, sources_of
from lightrec.data.io.frames import Frame
from lightrec.data.io.sources import Source, reading
from lightrec.errors import LightrecWarning, counted, require

Role = Literal["user", "item"]
Choice = Callable[[list[str]], list[str]]

ID = "\x00id"  # the column of a lookup's ids, under a name that no table has

_TITLES = ("title", "name", "movietitle", "itemname", "productname", "producttitle", "description")


def read_lookup(given: Any, role: Role, known: Ids, layout: dict[str, Any], wanted: Choice = list) -> pl.DataFrame:
    """The rows of a file, folder or frame that have an id: `ID` as text, then its own columns, the ids first.

    Args:
        wanted: Which of the columns beside the ids to read, given their names.
    """
    tables = [_table(source, role, known, layout, wanted) for source in sources_of(given, layout["encoding"])]
    table = pl.concat(_named_alike(tables), how="diagonal_relaxed").drop_nulls(ID)
    if table.width > 2:  # a bare list's unknown ids are told of where it is used
        _warn_of_other_spelling(table[ID], known, name_of(given))
    return table


def one_row_each(table: pl.DataFrame) -> pl.DataFrame:
    """For each id, in the order of their first rows, the commonest value of each column."""
    rows = table.select(ID).unique(maintain_order=True)
    if len(rows) == len(table):
        return table
    for name in table.columns[1:]:
        cells = table.select(ID, pl.selectors.by_name(name).alias("cell")).drop_nulls()
        merits = [pl.len().over(ID, "cell")]
        merits += [pl.col("cell").str.contains(r"\w")] if cells["cell"].dtype == pl.String else []  # `?` loses a tie
        commonest = cells.sort(merits, descending=True, maintain_order=True).unique(ID, keep="first")
        rows = rows.join(commonest.rename({"cell": name}), ID, "left", maintain_order="left")
    return rows


def title_column(table: pl.DataFrame) -> str | None:
    """The one whose name says so."""
    others = table.columns[2:]
    return None if (place := place_of(_TITLES, others)) is None else others[place]


def read_titles(path: Path, known: Ids, layout: dict[str, Any]) -> pl.DataFrame:
    """`item` and its commonest `title`, for each item that the files name."""

    def titles_among(names: list[str]) -> list[str]:
        return names[place_of(_TITLES, names) or 0 :][:1]

    table = read_lookup(path, "item", known, layout, titles_among)
    require(table.width > 2, f"{path} has one column. It needs the items' ids, and then their titles.")
    titles = one_row_each(pl.DataFrame([table[ID], as_text(table[title_column(table) or table.columns[2]])]))
    require(
        (known.rows(titles[ID]) >= 0).any(),
        f"{path} names none of the run's items. It needs their ids, and then their titles.",
    )
    return pl.DataFrame({"item": titles[ID], "title": titles.to_series(1)})


def _named_alike(tables: list[pl.DataFrame]) -> list[pl.DataFrame]:
    """A folder's files may spell a column's name in several ways."""
    spellings: dict[str, str] = {}
    for table in tables if len(tables) > 1 else ():
        alike = {name: spellings.setdefault(plain(name), name) for name in table.columns[2:]}
        names = [name if other in alike else other for name, other in alike.items()]  # `Price $` is not `Price €`
        table.columns = distinct_names([*tables[0].columns[:2], *names])
    return tables


def _warn_of_other_spelling(ids: pl.Series, known: Ids, source: str) -> None:
    missed = ids.filter((known.rows(ids) < 0).numpy()).unique(maintain_order=True)
    for logged, given, count in other_spellings(missed, known):
        message = f"Ids are exact: the log has {logged!r}, where {source} has {given!r}"
        warnings.warn(f"{message} ({counted(count, 'such id')}). Spell them alike.", LightrecWarning, stacklevel=2)


class _Text:
    """Delimited text, whose columns are split off as they are asked for."""

    def __init__(self, grid: Grid, has_header: bool) -> None:
        self._grid, self._has_header = grid, has_header
        self.header = distinct_names([cell if has_header else "" for cell in grid.first.cells])

    def columns(self, names: Iterable[str], rows: int | None = None) -> pl.DataFrame:
        places = {str(place): place for place in map(self.header.index, names)}
        cells = self._grid.cells(places, self._has_header) if rows is None else self._grid.sample(rows)
        return pl.DataFrame({self.header[place]: cells[key] for key, place in places.items()})


def _table(source: Source, role: Role, known: Ids, layout: dict[str, Any], wanted: Choice) -> pl.DataFrame:
    own = layout.get(f"{role}_column")
    # In a catalogue, `id` is likelier to hold the ids than `movie` or `product_name` is.
    usual = sorted([*USUAL_NAMES[role], "id"], key=lambda name: not name.endswith("id"))
    names = [own, *usual] if isinstance(own, str) else usual

    def count_known(column: pl.Series) -> int:
        return -1 if column.dtype.is_nested() else int((known.rows(as_text(column)) >= 0).sum())

    frame: Frame | _Text
    with reading(source.name):
        if isinstance(source.content, Frame):
            frame, place = source.content, place_of(names, source.content.header)
        else:
            frame, place = _from_text(source, names, known)
        header = frame.header
        require(header, f"{source.name} has no column of {role} ids.")
        if place is None:  # the column that has most of them
            place = header.index(max(frame.columns(header), key=count_known).name)
        elif plain(header[place]) == "id" and (rival := place_of(USUAL_NAMES[role], header)) not in (None, place):
            # Beside `sku`, it may be a database's own key.
            both = frame.columns([header[place], header[rival or 0]], guesses.SAMPLE_ROWS)
            place = header.index(max(both, key=count_known).name)
        table = frame.columns([header[place], *wanted(header[:place] + header[place + 1 :])])
    ids = table.to_series()
    require(not ids.dtype.is_nested(), f"{source.name} has no column of {role} ids.")
    source.require_exact_ids(place)
    require_exact_floats(ids, source.name)
    table = trimmed(pl.DataFrame([as_text(ids).alias(ID), *table]), ids=())
    if ids.name.isdigit() or _any_known([ids.name], known):
        return table
    return table.filter(pl.col(ID).ne_missing(ids.name))  # files that were joined end to end repeat their header


def _from_text(source: Source, names: list[str], known: Ids) -> tuple[_Text, int | None]:
    """Also the place of the ids' column, unless the header leaves it open."""
    text = source.content
    assert isinstance(text, str)
    lines = delimited.first_lines(text, source.separator, otherwise=UNIT_SEPARATOR)
    if header := _usual_header(lines, names, known):
        return _Text(Grid(text, header, source.name), True), place_of(names, header.cells)
    first = _first_row(text, lines, known)
    if first.cells == ["", "0"]:  # a pandas Series, saved with its row numbers
        return _Text(Grid(text, first, source.name), True), 1
    # A title, which has one cell, may stand above a header of unusual names.
    full = next((line for line in lines if line.separator == first.separator and any(line.cells[1:])), first)
    start = first if _any_known([line.cells[0] for line in lines if line.place <= full.place], known) else full
    grid = Grid(text, start, source.name)
    if not _any_known(start.cells, known) and guesses.is_header(start.cells, grid.sample(guesses.SAMPLE_ROWS), [0]):
        return _Text(grid, True), None
    if lines[-1].place == first.place and len(first.cells) > 1 and (known.rows(first.cells) >= 0).all():
        message = f"{source.name} is read as one row of a table, whose id is {first.cells[0]!r}."
        warnings.warn(f"{message} If it is a list, put each id on its own line.", LightrecWarning, stacklevel=2)
    return _Text(grid if start is first else Grid(text, first, source.name), False), 0


def _usual_header(lines: list[Line], names: list[str], known: Ids) -> Line | None:
    """The first line that names the ids' column. No header comes after a known id."""
    alone = None  # `Product` may be a title, if a fuller header follows
    for line in lines:
        if _any_known(line.cells[:1], known):
            break
        if place_of(names, line.cells) is not None:
            if line.cells[0].isdigit() and _any_known([other.cells[0] for other in lines], known):
                break  # a new item's row, such as 999,Dune,Book
            if any(line.cells[1:]):
                return line
            alone = alone or line
    return alone


def _first_row(text: str, lines: list[Line], known: Ids) -> Line:
    """Titles may hold any separator, so the one that comes first counts. So may ids, if whole lines are such."""
    whole_lines = delimited.first_lines(text, UNIT_SEPARATOR, UNIT_SEPARATOR)
    split = sorted((line for line in lines if len(line.cells) > 1), key=lambda line: (line.place, len(line.cells[0])))
    if not split:
        return lines[0]
    example = next((line for line in split if _any_known(line.cells[:1], known)), None)
    separator = (example or split[0]).separator
    with_separator = [line.cells[0] for line in whole_lines if separator in line.cells[0]]
    if _any_known(with_separator, known) or (example is None and len(with_separator) < len(whole_lines)):
        return whole_lines[0]
    first = next(line for line in split if line.separator == separator)
    if first.place == lines[0].place:
        return first
    return first._replace(
        place=lines[0].place, cells=[whole_lines[0].cells[0], *[""] * (len(first.cells) - 1)], height=1
    )


def _any_known(ids: Sequence[str], known: Ids) -> bool:
    return bool((known.rows(ids) >= 0).any())
