"""Reading tables about users or items alone: lists of ids, titles and catalogues. A header is optional."""

import json
import logging
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, Literal

import polars as pl

from lightrec.data.ids import Ids, other_spellings
from lightrec.data.io.dialect import UNIT_SEPARATOR, Grid, Line, distinct_names, first_lines
from lightrec.data.io.frames import Frame
from lightrec.data.io.open import Source, name_of, open_tables, reading
from lightrec.data.io.roles import ID, OTHER, USUAL_NAMES, find_column, is_header, plain, words_of
from lightrec.data.io.shapes import long_columns, parent_column, widened, with_variants_filled
from lightrec.data.io.strays import missing_ids
from lightrec.data.io.text import Text
from lightrec.data.io.types import as_text
from lightrec.errors import LightrecError, counted, require

log = logging.getLogger(__name__)

_KEY_WORDS = {"id", "sku", "handle", "code", "key", "parent", "ean", "gtin", "barcode"}

Role = Literal["user", "item"]
Choice = Callable[[list[str]], list[str]]
Finder = Callable[[Sequence[str]], int | None]  # from a header to the place of its ids


def read_lookup(given: Any, role: Role, known: Ids, layout: dict[str, Any], wanted: Choice = list) -> pl.DataFrame:
    """Return the rows of a file, folder or frame that have an id: `ID` as text, then its own columns, the ids first.

    Args:
        wanted: Chooses, by their names, which of the columns beside the ids to read.
    """
    table = _joined(open_tables(given, layout["encoding"]), name_of(given), role, known, layout, wanted)
    if table.width > 2:  # a bare list's unknown ids are told of where it is used
        refuse_other_spellings(table[ID], known, name_of(given))
    return table


def read_list(path: Path, role: Role, known: Ids, layout: dict[str, Any]) -> pl.DataFrame:
    """Read a file of ids as `read_lookup` does. It may also be empty, one line of ids, or a JSON array."""
    sources = [_one_id_a_line(source, known) for source in open_tables(path, layout["encoding"], is_rule=True)]
    return _joined(sources, str(path), role, known, layout, list) if sources else pl.DataFrame(schema={ID: pl.String})


def refuse_other_spellings(ids: pl.Series, known: Ids, source: str) -> None:
    """Refuse unknown ids that seem to stand for known ones which are not among them, as `17` may for `017`."""
    if (is_missed := (rows := known.rows(ids)) < 0).any():
        named = set(known.at(rows[~is_missed]))
        for logged, given, _ in other_spellings(ids.filter(is_missed.numpy()), known, named):
            raise LightrecError(f"Ids are exact: {source} has {given!r}, but the log has {logged!r}. Spell them alike.")


def one_row_each(table: pl.DataFrame) -> pl.DataFrame:
    """Return each column's commonest value for each id, in the order of the ids' first rows."""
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


def read_titles(path: Path, known: Ids, layout: dict[str, Any]) -> pl.DataFrame:
    """Return `item` and its commonest `title`, for each item that the files name."""

    def titles_among(names: list[str]) -> list[str]:
        return names[find_column("title", names) or 0 :][:1]

    table = read_lookup(path, "item", known, layout, titles_among)
    remedy = "It needs the items' ids, and then their titles."
    require(table.width > 2, f"{path} has one column. {remedy}")
    require(_any_known(table[ID], known), f"{path} names none of the run's items. {remedy}")
    titles = one_row_each(pl.DataFrame({ID: table[ID], "title": as_text(table[titles_among(table.columns[2:])[0]])}))
    return titles.rename({ID: "item"})


def _joined(
    sources: Iterable[Source], name: str, role: Role, known: Ids, layout: dict[str, Any], wanted: Choice
) -> pl.DataFrame:
    tables = [_table(source, role, known, layout, wanted) for source in sources]
    table = pl.concat(_named_alike(tables), how="diagonal_relaxed").filter(pl.any_horizontal(pl.all().is_not_null()))
    table = with_variants_filled(widened(table, name), name)
    if table.width > 2 and wanted is not list:
        table = table.select(pl.selectors.by_name(*table.columns[:2], *wanted(table.columns[2:])))
    missing = missing_ids(table[ID].drop_nulls().unique())
    kept = table.drop_nulls(ID).filter(~pl.col(ID).is_in(missing.filter((known.rows(missing) < 0).numpy()).implode()))
    if len(kept) < len(table):
        log.info("%s: %s without an id left out.", name, counted(len(table) - len(kept), "row"))
    return kept.with_columns(known.respelt(kept[ID]))


def _one_id_a_line(source: Source, known: Ids) -> Source:
    """Turn a JSON array, or a single line that holds several ids, into a column of them."""
    if type(source.content) is not Text or _any_known([text := source.content.start.strip()], known):
        return source
    splits = [] if "\n" in text or "\r" in text else first_lines(text, source.separator, otherwise=" ")
    ids = max((line.cells for line in splits), key=lambda cells: int((known.rows(cells) >= 0).sum()), default=[])
    with suppress(ValueError):
        if text.startswith("[") and isinstance(array := json.loads(text), list):
            return replace(source, content=Frame(pl.LazyFrame({"id": list(map(str, array))}, {"id": pl.String})))
    if len(ids) > 1 and _any_known(ids, known):
        return replace(source, content=Frame(pl.LazyFrame({"id": ids})))
    return source


def _named_alike(tables: list[pl.DataFrame]) -> list[pl.DataFrame]:
    """Give a column one name, however each of a folder's files spells it."""
    spellings: dict[str, str] = {}
    for table in tables if len(tables) > 1 else ():
        alike = {name: spellings.setdefault(plain(name), name) for name in table.columns[2:]}
        names = [name if other in alike else other for name, other in alike.items()]  # `Price $` is not `Price €`
        table.columns = distinct_names([*tables[0].columns[:2], *names])
    return tables


def _table(source: Source, role: Role, known: Ids, layout: dict[str, Any], wanted: Choice) -> pl.DataFrame:
    find = partial(find_column, role, asked=layout.get(f"{role}_column"), in_lookup=True)

    def read(places: dict[str, int], names: Sequence[str]) -> pl.DataFrame:
        others = {OTHER + name: header.index(name) for name in names}
        return source.read(rows, places | others).cells.drop("line").rename(lambda name: name.removeprefix(OTHER))

    def most_known(columns: pl.DataFrame) -> int:
        counts = {of.name: (known.rows(as_text(of)) >= 0).sum() for of in columns if not of.dtype.is_nested()}
        require(counts, f"{source.name} has no column of {role} ids.")
        return header.index(max(counts, key=lambda name: int(counts[name])))

    with reading(source.name):
        own, place = _rows(source, find, known)
        rows = source.with_folders(own)
        require(header := rows.header, f"{source.name} has no column of {role} ids.")
        if place is None:
            place = most_known(read({}, header))
        elif siblings := _siblings(header, place, role):
            counts = [_count_known(column, known) for column in read({}, [header[place], *siblings])]
            # Numbers match by chance, so the ids' usual name gives way only to a far better match.
            if max(counts[1:]) > counts[0] * (1 if plain(header[place]) == "id" else 2):
                place = header.index(siblings[counts[1:].index(max(counts[1:]))])
        others = header[:place] + header[place + 1 :]
        has_a_shape = long_columns(others) or parent_column(others)
        table = read({ID: place}, [name := header[place], *(others if has_a_shape else wanted(others))])
    table.columns = [name or f"column_{place}" for place, name in enumerate(table.columns)]
    if name.isdigit() or _any_known([name], known):
        return table
    return table.filter(pl.col(ID).ne_missing(name))  # files that were joined end to end repeat their header


def _siblings(header: Sequence[str], place: int, role: Role) -> list[str]:
    """Return the other columns that may hold the ids, as `SKU` or `parent_id` may beside `ID`."""
    of_others = USUAL_NAMES["user" if role == "item" else "item"] + USUAL_NAMES["order"]
    keys = (name for name in header if plain(name) in USUAL_NAMES[role] or _KEY_WORDS.intersection(words_of(name)))
    return [name for name in keys if name != header[place] and plain(name) not in of_others]


def _count_known(column: pl.Series, known: Ids) -> int:
    return 0 if column.dtype.is_nested() else int((known.rows(as_text(column).drop_nulls().unique()) >= 0).sum())


def _rows(source: Source, find: Finder, known: Ids) -> tuple[Grid | Frame, int | None]:
    """Return the rows of a source, and the place of its ids unless the header leaves that open."""
    if isinstance(text := source.content, Frame):
        return text, find(text.header)
    lines = first_lines(text.start, source.separator, otherwise=UNIT_SEPARATOR)
    if header := _usual_header(lines, find, known):
        return Grid(text, header, source.name), find(header.cells)
    first = _first_row(text.start, lines, known)
    if first.cells == ["", "0"]:  # a pandas Series, saved with its row numbers
        return Grid(text, first, source.name), 1
    # A title, which has one cell, may stand above a header of unusual names.
    full = next((line for line in lines if line.separator == first.separator and any(line.cells[1:])), first)
    start = first if _any_known([line.cells[0] for line in lines if line.place <= full.place], known) else full
    grid = Grid(text, start, source.name)
    if not _any_known(start.cells, known) and is_header(start.cells, grid.sample(), [0]):
        return grid, None
    grid = grid if start is first else Grid(text, first, source.name)
    grid.has_header = False
    return grid, 0


def _usual_header(lines: list[Line], find: Finder, known: Ids) -> Line | None:
    """Return the first line that names the ids' column. No header comes after a known id."""
    alone = None  # `Product` may be a title, if a fuller header follows
    for line in lines:
        if _any_known(line.cells[:1], known):
            break
        if find(line.cells) is not None:
            if line.cells[0].isdigit() and _any_known([other.cells[0] for other in lines], known):
                break  # a new item's row, such as 999,Dune,Book
            if any(line.cells[1:]):
                return line
            alone = alone or line
    return alone


def _first_row(text: str, lines: list[Line], known: Ids) -> Line:
    """Split a headerless table's first line by the separator that comes first, or not at all if whole lines are ids."""
    whole_lines = first_lines(text, UNIT_SEPARATOR, UNIT_SEPARATOR)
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
    return Line(lines[0].place, separator, [whole_lines[0].cells[0], *[""] * (len(first.cells) - 1)])


def _any_known(ids: Sequence[str] | pl.Series, known: Ids) -> bool:
    return bool((known.rows(ids) >= 0).any())
