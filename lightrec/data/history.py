"""Further activity for a saved run: a log like the one that it was trained on, or a plain one."""

from contextlib import suppress
from dataclasses import replace
from typing import Any

import polars as pl

from lightrec.data.columns import Columns, MissingColumn
from lightrec.data.interactions import PAIR, interactions
from lightrec.data.reading import Reading
from lightrec.data.tables import Table
from lightrec.errors import LightrecError


def layout_of(reading: Reading, min_weight: float | None) -> dict[str, Any]:
    """What a checkpoint keeps of the `data` settings, so that `read_history` needs none."""
    columns = {f"{role}_column": getattr(reading.columns, role) for role in ("user", "item", "weight")}
    text = {"format": reading.format, "encoding": reading.encoding, "separator": reading.separator}
    return {**text, **columns, "min_weight": min_weight}


def read_history(source: Any, layout: dict[str, Any]) -> pl.DataFrame:
    """The distinct `user` and `item` pairs of a file or frame. If it has the log's weights, `min_weight` applies."""
    table = _table(source, layout)
    edges = interactions(replace(table, cells=table.cells.drop("time", strict=False), names={}))
    return (edges.filter(pl.col("weight") >= layout["min_weight"]) if "weight" in edges else edges).select(PAIR)


def _table(source: Any, layout: dict[str, Any]) -> Table:
    pair = Columns(layout["user_column"], layout["item_column"])
    weighted = [] if layout["min_weight"] is None else [replace(pair, weight=layout["weight_column"])]
    for columns in (*weighted, pair):
        with suppress(MissingColumn):
            return Reading(layout["format"], columns, None, layout["encoding"], layout["separator"]).table(source)
    try:
        return Reading("table", Columns(), None, layout["encoding"], None).table(source)
    except MissingColumn as error:
        raise LightrecError(f"{error.problem} Give it the log's own header, or the header user,item.") from error
