"""Files that list ids, or give items their titles. A header is optional, and other columns do no harm."""

from collections.abc import Sequence
from pathlib import Path
from typing import Literal

import polars as pl

from lightrec.data.dataset import Dataset
from lightrec.data.io import delimited, sources
from lightrec.data.io.columns import USUAL_NAMES, place_of
from lightrec.data.io.delimited import UNIT_SEPARATOR, Line
from lightrec.data.io.folders import files_of
from lightrec.errors import require

Role = Literal["user", "item"]

_TITLES = ("title", "name", "movietitle", "itemname", "productname", "producttitle", "description")


def read_ids(path: Path, role: Role, dataset: Dataset) -> pl.Series:
    """An id on each line, or the user or item column of a table."""
    with sources.reading(path):
        text, separator = sources.read_delimited(path, dataset.layout["encoding"])
        if header := _header(text, separator, role, dataset):
            cells = delimited.grid(text, header[0], True, {"id": header[1]}, str(path))
        else:
            cells = delimited.grid(text, Line(0, UNIT_SEPARATOR, [""]), False, {"id": 0}, str(path))
    return cells["id"].drop_nulls()


def read_titles(path: Path, dataset: Dataset) -> pl.DataFrame:
    """`item` and `title`, for each item of the data set that the files name. Its commonest title counts."""
    rows = pl.concat([_titles_in(file, dataset) for file in files_of(path)])
    commonest_first = rows.sort(pl.count("title").over("id", "title"), descending=True, maintain_order=True)
    titles = commonest_first.unique("id", keep="first").select(item="id", title="title")
    titles = titles.filter((dataset.items.rows(titles["item"]) >= 0).numpy())
    require(len(titles), f"{path} names none of the run's items. It needs their ids, and then their titles.")
    return titles


def _titles_in(path: Path, dataset: Dataset) -> pl.DataFrame:
    with sources.reading(path):
        text, separator = sources.read_delimited(path, dataset.layout["encoding"])
        header = _header(text, separator, "item", dataset)
        first, place = header or (_bare_first_line(text, separator), 0)
        others = [column for column in range(len(first.cells)) if column != place]
        require(others, f"{path} has one column. It needs the items' ids, and then their titles.")
        named = place_of(_TITLES, [first.cells[column] for column in others]) if header else None
        cells = delimited.grid(text, first, bool(header), {"id": place, "title": others[named or 0]}, str(path))
    return cells.select("id", "title").drop_nulls("id")


def _header(text: str, separator: str | None, role: Role, dataset: Dataset) -> tuple[Line, int] | None:
    """The first line that names the ids' column, and that column's place. No header comes after a known id."""
    own, known = dataset.layout[f"{role}_column"], dataset.users if role == "user" else dataset.items
    names = [*([own] if isinstance(own, str) else []), *_id_names(USUAL_NAMES[role])]
    for line in delimited.first_lines(text, separator, otherwise=UNIT_SEPARATOR):
        if known.rows(line.cells[:1]) >= 0:
            return None
        if (place := place_of(names, line.cells)) is not None:
            return line, place
    return None


def _id_names(usual: Sequence[str]) -> list[str]:
    """In a catalogue, `id` is likelier to hold the ids than `movie` or `product_name` is."""
    return sorted([*usual, "id"], key=lambda name: not name.endswith("id"))


def _bare_first_line(text: str, separator: str | None) -> Line:
    """Titles may hold any separator, so the one that comes first counts."""
    lines = delimited.first_lines(text, separator, otherwise=UNIT_SEPARATOR)
    return min(lines, key=lambda line: (line.place, len(line.cells[0])))
