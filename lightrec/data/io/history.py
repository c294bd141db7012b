"""Further activity for a saved run: a log like the one that it was trained on, or a plain one."""

import itertools
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any

import polars as pl

from lightrec.data.io.cells import PAIR
from lightrec.data.io.columns import Columns, MissingColumn
from lightrec.data.io.events import complete_rows, events_of, if_readable, with_times, with_weights, without
from lightrec.data.io.folders import name_of, sources_of
from lightrec.data.io.reading import Reading
from lightrec.data.io.tables import Table
from lightrec.errors import LightrecError


def read_history(source: Any, layout: dict[str, Any]) -> pl.DataFrame:
    """The events of a file or frame. They have times and weights only if both it and the run's log do."""
    reading, table = _table(source, layout)
    table = complete_rows(table, reading.where, layout.get("time_format"))
    if layout.get("time_column") is None:
        table = without(table, "time")
    table = if_readable(table, "time", partial(with_times, time_format=layout.get("time_format")))
    table = if_readable(table, "weight", with_weights) if layout["min_weight"] is None else with_weights(table)
    return events_of(table).with_columns(pl.col(pl.Categorical).cast(pl.String))


def read_pairs(source: Any, layout: dict[str, Any]) -> pl.DataFrame:
    """`user` and `item`, from a table like the log, or of just those two columns."""
    layout = {**layout, **dict.fromkeys(("where", "weight_column", "session_column", "time_column"))}
    table = _table(source, layout)[1]
    return table.cells.select(pl.col(PAIR).cast(pl.String)).drop_nulls()


def _table(source: Any, layout: dict[str, Any]) -> tuple[Reading, Table]:
    *readings, last = _readings(layout)
    sources = list(sources_of(source, layout["encoding"]))
    for reading in readings:
        with suppress(MissingColumn):
            return reading, reading.table(sources, name_of(source))
    try:
        return last, last.table(sources, name_of(source))
    except MissingColumn as error:
        raise LightrecError(f"{error.problem} Lay it out as the log was, or give it the header user,item.") from error


def _readings(layout: dict[str, Any]) -> list[Reading]:
    """In the order to try them. Where the log had no header, a header says more than the log's layout does."""
    pair = Columns(layout["user_column"], layout["item_column"])
    # The log's other columns count where the file has them. Without the first two, a dislike would count as a like.
    others = (layout.get(key) for key in ("where", "weight_column", "session_column", "time_column"))
    has_times = layout.get("time_column") is not None
    own = [
        Reading(
            layout["format"],
            replace(pair, weight=weight, session=session, time=time, may_guess=has_times),
            None,
            layout["encoding"],
            layout["separator"],
            where,
        )
        for where, weight, session, time in itertools.product(*(dict.fromkeys([other, None]) for other in others))
    ]
    plain = Reading("table", Columns(may_guess=has_times), None, layout["encoding"], None)
    return [plain, *own] if pair.by_position or layout["format"] == "lists" else [*own, plain]
