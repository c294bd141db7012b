"""Reading further activity for a saved run: a log like the one that it was trained on, or a plain one."""

import itertools
from typing import Any

import polars as pl

from lightrec.data.io.events import complete_rows, events_of, with_times, with_weights
from lightrec.data.io.open import Source, Table, name_of, open_tables
from lightrec.data.io.orders import with_orders
from lightrec.data.io.reading import Reading
from lightrec.data.io.roles import PAIR, SIGNS, Columns, MissingColumn
from lightrec.data.io.signs import with_signs
from lightrec.errors import LightrecError

# These count where a file has their columns, the first ones most: without them, a dislike would count as a like.
_OPTIONAL = ("where", "weight_column", "session_column", "time_column", "type_column")


def read_history(source: Any, layout: dict[str, Any]) -> pl.DataFrame:
    """Return the events of a file or frame. They have times, weights and types only if both it and the run's log do."""
    table, where = _table(list(open_tables(source, layout["encoding"])), name_of(source), layout)
    time_format = layout.get("time_format")
    table = complete_rows(table.without("time") if layout.get("time_column") is None else table, where, time_format)
    table = with_weights(with_times(table, time_format, allows_blanks=True))
    table = with_signs(table, layout.get("bad_ratings"))
    return events_of(with_orders(table) if "time" in table.cells else table)[0].cast({pl.Categorical: pl.String})


def read_pairs(source: Any, layout: dict[str, Any]) -> pl.DataFrame:
    """Return `user` and `item` from a table like the log, or from one of just those two columns."""
    if not (sources := list(open_tables(source, layout["encoding"], is_rule=True))):
        return pl.DataFrame(schema=dict.fromkeys(PAIR, pl.String))
    table = _table(sources, name_of(source), layout | dict.fromkeys(_OPTIONAL) | {"type_column": False})[0]
    pairs = table.cells.select(pl.col(PAIR).cast(pl.String))
    if len(halves := (pairs["user"].is_null() != pairs["item"].is_null()).arg_true()):
        raise table.fault(
            halves[0], "a pair needs both a user and an item. To bar an item for all, use --exclude-items."
        )
    return pairs.drop_nulls()


def _table(sources: list[Source], name: str, layout: dict[str, Any]) -> tuple[Table, str | None]:
    """Read a source with as many of the log's settings as it has columns for. Also return the condition, if kept."""
    encoding, readings, cells = layout["encoding"], [], {"item_separator": layout.get("item_separator", False)}
    # A column of a role that the log had is sought under its usual names too, and one of any other role is not.
    sought: dict[str, Any] = {role: None if layout.get(f"{role}_column") else False for role in SIGNS}
    sought["type"] = False if layout.get("type_column", False) is False else None
    choices = {key: [layout.get(key), None] for key in _OPTIONAL}
    choices["type_column"] = [sought["type"]] if sought["type"] is False else [layout["type_column"], None]
    for where, *asked in itertools.product(*map(dict.fromkeys, choices.values())):
        optional = {key.removesuffix("_column"): column for key, column in zip(_OPTIONAL[1:], asked, strict=True)}
        columns = Columns(layout["user_column"], layout["item_column"], **sought | optional)
        readings.append(Reading(layout["format"], columns, None, encoding, layout["separator"], where, **cells))
    # Where the log had no header, a header says more than the log's layout does.
    had_no_header = columns.by_position or layout["format"] == "lists"
    readings.insert(
        0 if had_no_header else len(readings), Reading("table", Columns(**sought), None, encoding, None, **cells)
    )
    for reading in readings:
        try:
            return reading.table(sources, name, layout.get("time_column") is not None), reading.where
        except MissingColumn as error:
            problem = error.problem
    raise LightrecError(f"{problem} Lay it out as the log was, or give it the header user,item.")
