"""Further activity for a saved run: a log like the one that it was trained on, or a plain one."""

from contextlib import suppress
from dataclasses import replace
from typing import Any

import polars as pl

from lightrec.data.io.columns import Columns, MissingColumn
from lightrec.data.io.interactions import PAIR, interactions
from lightrec.data.io.reading import Reading
from lightrec.errors import LightrecError


def read_history(source: Any, layout: dict[str, Any]) -> pl.DataFrame:
    """The distinct `user` and `item` pairs of a file or frame, and whether each is `too_light` for `min_weight`."""
    *readings, last = _readings(layout)
    for reading in readings:
        with suppress(MissingColumn):
            return _read(source, reading, layout["min_weight"])
    try:
        return _read(source, last, layout["min_weight"])
    except MissingColumn as error:
        raise LightrecError(f"{error.problem} Lay it out as the log was, or give it the header user,item.") from error


def _readings(layout: dict[str, Any]) -> list[Reading]:
    """In the order to try them. Where the log had no header, a header says more than the log's layout does."""
    pair = Columns(layout["user_column"], layout["item_column"])
    weighted = [] if layout["min_weight"] is None else [replace(pair, weight=layout["weight_column"])]
    own = [Reading(layout["format"], each, None, layout["encoding"], layout["separator"]) for each in (*weighted, pair)]
    plain = Reading("table", Columns(), None, layout["encoding"], None)
    return [plain, *own] if pair.by_position or layout["format"] == "lists" else [*own, plain]


def _read(source: Any, reading: Reading, min_weight: float | None) -> pl.DataFrame:
    table = reading.table(source)
    names = {role: name for role, name in table.names.items() if role != "time"}
    edges = interactions(replace(table, cells=table.cells.drop("time", strict=False), names=names))
    return edges.select(*PAIR, too_light=pl.col("weight") < min_weight if "weight" in edges else False)
