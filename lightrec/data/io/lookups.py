"""Tables about users or items: lists of ids, pairs, titles and catalogues. A header is optional."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, Literal

import polars as pl

from lightrec.data.ids import Ids
from lightrec.data.io import delimited, guesses
from lightrec.data.io.cells import as_text, trimmed
from lightrec.data.io.columns import USUAL_NAMES, place_of
from lightrec.data.io.delimited import UNIT_SEPARATOR, Line
from lightrec.data.io.folders import sources_of
from lightrec.data.io.sources import Source, reading
from lightrec.errors import require

Role = Literal["user", "item"]

ID = "\x00id"  # the column of a lookup's ids, under a name that no table has

_TITLES = ("title", "name", "movietitle", "itemname", "productname", "producttitle", "description")


def read_lookup(given: Any, role: Role, known: Ids, layout: dict[str, Any]) -> pl.DataFrame:
    """The rows of a file, folder or frame that have an id: `ID` as text, then its own columns, the ids first."""
    tables = [_table(source, role, known, layout) for source in sources_of(given, layout["encoding"])]
    spellings: dict[str, str] = {}
    tables = [
        table.rename(lambda name: spellings.setdefault(name.casefold(), name)) if len(tables) > 1 else table
        for table in tables
    ]
    return pl.concat(tables, how="diagonal_relaxed").drop_nulls(ID)


def one_row_each(table: pl.DataFrame) -> pl.DataFrame:
    """For each id, in the order of their first rows, the commonest value of each column."""
    rows = table.select(ID).unique(maintain_order=True)
    if len(rows) == len(table):
        return table
    for name in table.columns[1:]:
        cells = table.select(ID, pl.selectors.by_name(name).alias("cell")).drop_nulls()
        commonest = cells.sort(pl.len().over(ID, "cell"), descending=True, maintain_order=True).unique(ID, keep="first")
        rows = rows.join(commonest.rename({"cell": name}), ID, "left", maintain_order="left")
    return rows


def title_column(table: pl.DataFrame) -> str | None:
    """The one whose name says so."""
    others = table.columns[2:]
    return None if (place := place_of(_TITLES, others)) is None else others[place]


def read_titles(path: Path, known: Ids, layout: dict[str, Any]) -> pl.DataFrame:
    """`item` and its commonest `title`, for each item that the files name."""
    table = read_lookup(path, "item", known, layout)
    require(table.width > 2, f"{path} has one column. It needs the items' ids, and then their titles.")
    titles = one_row_each(pl.DataFrame([table[ID], as_text(table[title_column(table) or table.columns[2]])]))
    require(
        (known.rows(titles[ID]) >= 0).any(),
        f"{path} names none of the run's items. It needs their ids, and then their titles.",
    )
    return pl.DataFrame({"item": titles[ID], "title": titles.to_series(1)})


def _table(source: Source, role: Role, known: Ids, layout: dict[str, Any]) -> pl.DataFrame:
    own = layout.get(f"{role}_column")
    # In a catalogue, `id` is likelier to hold the ids than `movie` or `product_name` is.
    usual = sorted([*USUAL_NAMES[role], "id"], key=lambda name: not name.endswith("id"))

    def id_place(header: Sequence[str]) -> int | None:
        return place_of([own, *usual] if isinstance(own, str) else usual, header)

    with reading(source.name):
        if isinstance(source.content, pl.LazyFrame):
            table = source.content.collect()
            place = id_place(table.columns)
        else:
            table, place = _from_text(source, id_place, known)
    flat = [column for column in table if not column.dtype.is_nested()]
    require(flat, f"{source.name} has no column of {role} ids.")
    if place is None:  # the column that has most of them
        place = table.columns.index(max(flat, key=lambda of: int((known.rows(as_text(of)) >= 0).sum())).name)
    source.require_exact_ids(place)
    ids = table.to_series(place)
    return trimmed(pl.DataFrame([as_text(ids).alias(ID), ids, *table.drop(pl.selectors.by_index(place))]), ids=())


def _from_text(
    source: Source, id_place: Callable[[Sequence[str]], int | None], known: Ids
) -> tuple[pl.DataFrame, int | None]:
    text = source.content
    assert isinstance(text, str)
    lines = delimited.first_lines(text, source.separator, otherwise=UNIT_SEPARATOR)
    first, place, has_header = *_first_row(text, lines, id_place, known), True
    if place is None:
        sample = delimited.sample(text, first, guesses.SAMPLE_ROWS)
        has_header = not (known.rows(first.cells) >= 0).any() and guesses.is_header(first.cells, sample, [0])
        place = None if has_header else 0
    names = [cell if has_header and cell else f"column {column}" for column, cell in enumerate(first.cells)]
    names = [name if name not in names[:column] else f"{name} {column}" for column, name in enumerate(names)]
    table = delimited.grid(text, first, has_header, {str(column): column for column in range(len(names))}, source.name)
    return table.drop("line").rename(lambda column: names[int(column)]), place


def _first_row(
    text: str, lines: list[Line], id_place: Callable[[Sequence[str]], int | None], known: Ids
) -> tuple[Line, int | None]:
    """The first line that names the ids' column, and that column's place. No header comes after a known id."""
    whole_lines = delimited.first_lines(text, UNIT_SEPARATOR, UNIT_SEPARATOR)
    for line in lines:
        if known.rows(line.cells[:1]) >= 0:
            break
        if (place := id_place(line.cells)) is not None:
            return line, place
    # Titles may hold any separator, so the one that comes first counts. So may ids, if whole lines are such.
    first = min(lines, key=lambda line: (line.place, len(line.cells[0])))
    with_separator = [line.cells[0] for line in whole_lines if first.separator in line.cells[0]]
    is_table = len(with_separator) == len(whole_lines) or known.rows(first.cells[:1]) >= 0
    return (first if is_table and not (known.rows(with_separator) >= 0).any() else whole_lines[0]), None
