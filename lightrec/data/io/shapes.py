"""Exports in which a row is not one event or item: rows that continue another, cells of several ids, long tables."""

import logging
from collections.abc import Container, Iterable, Sequence
from dataclasses import replace
from typing import Literal

import polars as pl

from lightrec.data.io.open import Table
from lightrec.data.io.roles import CLOCK, ID, OTHER, USUAL_NAMES, place_of, plain
from lightrec.data.io.strays import without_no_times
from lightrec.data.io.types import NEARLY_ALL, as_text, typed
from lightrec.errors import LightrecError, counted, require
from lightrec.support.limits import require_memory

log = logging.getLogger(__name__)

Separator = str | Literal[False] | None  # between the ids in a cell: False for none, and None to go by the cells

_OF_AN_ORDER = ("user", "session", "order", "time", CLOCK, "type", "status", "cancelled")
_COMMON = 0.1  # of the rows, for a shape to be the export's
_OF_AN_ITEM = ("time", "weight", "type", "rating", "amount", "outcome")
_BETWEEN_IDS = ("|", ";", ",", " ")
_PROPERTIES = ("property", "propertyname", "attribute", "attributename", "feature", "field", "key", "metakey", "name")
_VALUES = ("value", "propertyvalue", "attributevalue", "featurevalue", "metavalue")
_PARENTS = ("handle", "urlhandle", "parent", "parentid", "parentsku", "itemgroupid", "groupid", "productid", "id")


def with_orders_filled(table: Table) -> Table:
    """Give an order's further lines what stands on its first alone, such as the customer and the date."""
    rows = table.cells
    if "order" not in rows and "time" not in rows:
        return table
    is_blank = pl.all_horizontal(
        pl.col(role).is_null() for role in ("user", "session", "order", "time") if role in rows
    )
    goes_on = is_blank
    if "order" in rows:  # orders may be numbered for each user
        is_theirs = pl.col("user").is_null() | (pl.col("user") == pl.col("user").forward_fill().shift())
        repeats = ((pl.col("order") == pl.col("order").shift()) & is_theirs).fill_null(False)
        goes_on = repeats | (is_blank & (repeats.sum() < is_blank.sum()))  # or a blank row is a stray
    same_file = pl.col("file") == pl.col("file").shift() if "file" in rows else pl.int_range(pl.len()) > 0
    names = [
        name for name in rows.columns if (name in _OF_AN_ORDER or name.startswith(OTHER)) and rows[name].has_nulls()
    ]
    if not names:
        return table
    continues = rows.select((goes_on & same_file & pl.col("item").is_not_null()).fill_null(False)).to_series()
    if "order" not in rows and continues.sum() < max(2, _COMMON * len(rows)):  # a stray row may be anyone's
        return table
    filled, names = _filled_down(rows, continues, names, _OF_AN_ORDER if "order" in rows else ())
    if names:
        shown = ", ".join(repr(table.names[name]) for name in names)
        log.info("%s: %s take %s from their order's first.", table.source, counted(int(continues.sum()), "line"), shown)
    return replace(table, cells=filled)


def with_variants_filled(table: pl.DataFrame, source: str) -> pl.DataFrame:
    """Give a product's further variants what stands on its first row alone, such as the title and the tags."""
    if (parent := parent_column(table.columns[2:])) is None or table[parent].dtype.is_nested():
        return table
    continues = (table[parent] == table[parent].shift()).fill_null(False)
    table, names = _filled_down(table, continues, table.columns[2:])
    if names:
        log.info("%s: the variants of each %r take %s from its first row.", source, parent, ", ".join(names))
    return table


def parent_column(header: Sequence[str]) -> str | None:
    """Return the name of the column that may tell which product each variant is of."""
    return None if (place := place_of(_PARENTS, header)) is None else header[place]


def _filled_down(
    rows: pl.DataFrame, continues: pl.Series, names: Iterable[str], shared: Container[str] = ()
) -> tuple[pl.DataFrame, list[str]]:
    """Fill the columns that are empty in all rows that continue another, and any gap in the `shared` ones.

    Also return the names of those that were filled.
    """
    is_first = ~continues & continues.shift(-1, fill_value=False)

    def has_gaps(name: str) -> bool:
        further = rows[name].filter(continues)
        return further.has_nulls() if name in shared else not further.count()

    names = [of for of in names if has_gaps(of) and rows[of].filter(is_first).count()]
    if not names:
        return rows, names
    firsts = pl.int_range(len(rows), dtype=pl.UInt32, eager=True).set(continues, None).forward_fill()
    return rows.with_columns(rows[name].fill_null(rows[name].gather(firsts)) for name in names), names


def with_one_item_a_row(table: Table, separator: Separator) -> tuple[Table, Separator]:
    """Give each id of a cell such as `a1|a2` a row. Also return the separator, or False if its ids hold one."""
    cells = table.cells["item"].drop_nulls().unique().cast(pl.String)
    if separator is None:
        found = [mark for mark in _BETWEEN_IDS if cells.str.contains(mark, literal=True).any()]
        separator = next((mark for mark in found if _separates(mark, cells, table)), False if found else None)
    if not separator:
        return table, separator
    items = pl.col("item").cast(pl.Enum(cells)).to_physical()
    rows = table.cells.with_columns(
        item=_split(cells, separator).cast(pl.List(pl.Categorical)).gather(table.cells.select(items)[:, 0])
    )
    beside = [of for role in _OF_AN_ITEM if (of := _one_for_each(table, role, rows["item"], separator)) is not None]
    rows = rows.with_columns(beside).explode("item", *(of.name for of in beside), empty_as_null=False)
    if len(rows) > len(table.cells):
        told = f"{table.source}: cells of {table.names.get('item', 'items')!r} hold several ids, split at {separator!r}"
        log.info("%s. To keep them whole, add --data.item_separator false.", told)
    return replace(table, cells=rows), separator


def _one_for_each(table: Table, role: str, items: pl.Series, separator: str) -> pl.Series | None:
    """Return the lists in a column such as `5|3`, if it has a value for each of a row's items."""
    cells = table.cells.get_column(role, default=None)
    if cells is None or cells.dtype != pl.String or not cells.str.contains(separator, literal=True).any():
        return None
    lists, is_plain = _split(cells, separator), separator in " ,"  # as within a date or a number
    lists = lists.fill_null(pl.select(pl.lit(None, pl.String).repeat_by(items.list.len())).to_series())
    if (lists.list.len() == items.list.len()).all() and (not is_plain or items.list.len().n_unique() > 1):
        return lists
    require(is_plain, f"{table.source}: {table.names[role]!r} holds several values, but not one for each item.")
    return None


def _split(cells: pl.Series, separator: str) -> pl.Series:
    pieces = cells.str.replace(r"^[\[{](.*)[\]}]$", "$1").str.split(separator)
    return pieces.list.eval(pl.element().str.strip_chars(" '\"").replace("", None).drop_nulls())


def _separates(mark: str, cells: pl.Series, table: Table) -> bool:
    """Say whether distinct cells are lists. Unlike a part of a key, a listed id comes alone or in other places too."""
    lists = _split(cells, mark)
    pieces = pl.DataFrame({"id": lists, "length": lists.list.len()})
    pieces = pieces.with_columns(place=pl.int_ranges("length")).explode("id", "place", empty_as_null=False)
    is_alone, has_places = (pl.col("length") == 1).any().over("id"), pl.n_unique("place").over("id") > 1
    listed = pieces.with_columns(is_alone=is_alone, moves=is_alone | has_places).filter(pl.col("length") > 1)
    if listed.is_empty():
        return False
    are_codes = listed["id"].str.contains(r"^\S*\d\S*$").sum() >= NEARLY_ALL * len(listed)
    is_plural = plain(table.names.get("item", "")).endswith("s")
    varies, moves = lists.list.len().n_unique() > 1, 2 * listed["moves"].sum() > len(listed)
    are_words = mark in " ," and not are_codes and listed["is_alone"].sum() < NEARLY_ALL * len(listed)
    if cells.str.contains(r"^\[.*\]$").all() or ((is_plural or (varies and moves)) and not are_words):
        return not cells.str.starts_with("[{").any() or _refuse(
            table, "holds JSON as text. Save the log as JSON lines."
        )
    is_doubtful = (are_codes or is_plural or mark != " ") and (
        moves or (varies and are_codes and 20 * (lists.list.len() > 1).sum() > len(cells))
    )
    example = cells.filter(lists.list.len() > 1).sort()[0][:80]
    remedy = f"Set --data.item_separator to {mark!r} for several, or to false for one."
    return is_doubtful and _refuse(table, f"has cells such as {example!r}, which may be one id or several. {remedy}")


def _refuse(table: Table, problem: str) -> bool:
    raise LightrecError(f"{table.source}: {table.names.get('item', 'the item column')!r} {problem}")


def long_columns(header: Sequence[str]) -> list[str]:
    """Return the names of a long table's property, its value and any time, given those beside its ids, or else none."""
    places = [place_of(_PROPERTIES, header), place_of(_VALUES, header)]
    time = place_of([*USUAL_NAMES["time"], "updatedat", "modifiedat", "updated", "validfrom"], header)
    names = [header[place] for place in (*places, time) if place is not None]
    is_alone = all(plain(name).endswith("id") for name in header if name not in names)
    return names if None not in places and is_alone and (plain(names[0]) != "name" or time is not None) else []


def widened(table: pl.DataFrame, source: str) -> pl.DataFrame:
    """Give each property of a long table a column. The latest value counts, and without times, several are tags."""
    if not (names := long_columns(table.columns[2:])):
        return table
    rows = pl.DataFrame({ID: table[ID], "property": as_text(table[names[0]]), "value": as_text(table[names[1]])})
    value = pl.col("value").drop_nulls().unique(maintain_order=True).str.join("|").replace("", None)
    if len(names) > 2 and (cells := without_no_times(table[names[2]])).count():
        times = typed(cells.forward_fill().backward_fill(), "time").set(cells.is_null(), None)
        rows = rows.with_columns(time=times).filter(pl.col("time").eq_missing(pl.max("time").over(ID, "property")))
    rows = rows.drop_nulls([ID, "property"]).group_by(ID, "property", maintain_order=True).agg(value)
    count = rows["property"].n_unique()
    remedy = "Keep only the properties that are needed."
    require_memory(
        16 * count * rows[ID].n_unique(), f"Giving the {count:,} properties of {source} a column each", remedy
    )
    wide = rows.filter(pl.col("property") != table.columns[1]).pivot("property", index=ID, values="value")
    log.info("%s is a long table, whose %r gives %s.", source, names[0], counted(count, "column"))
    return wide.insert_column(1, wide[ID].alias(table.columns[1]))
