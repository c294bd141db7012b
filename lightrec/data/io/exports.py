"""Reading the exports that continue a run's log, which may overlap each other."""

import logging
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import polars as pl

from lightrec.data.ids import Ids, bare
from lightrec.data.io.events import NoRows, complete_rows, given_times, needs_no_weight, with_weights
from lightrec.data.io.lookups import refuse_other_spellings
from lightrec.data.io.open import Source, Table, name_of, open_tables
from lightrec.data.io.reading import Reading
from lightrec.data.io.roles import PAIR, SIGNS, Columns, MissingColumn
from lightrec.data.io.signs import with_signs
from lightrec.data.io.strays import without_no_times
from lightrec.data.io.text import Text
from lightrec.data.io.types import as_text, may_swap_days_and_months
from lightrec.errors import LightrecError, counted

log = logging.getLogger(__name__)

# A cell is null where the log has no such column. `copy` numbers the rows of one file that are alike in all the others.
ROWS = pl.Schema(
    dict.fromkeys([*PAIR, "type", "sign", "order"], pl.String)
    | {"time": pl.Int64, "weight": pl.Float64, "amount": pl.Float64, "copy": pl.Int64}
)


def read_export(source: Any, layout: dict[str, Any], known: dict[str, Ids]) -> pl.DataFrame:
    """Return the `ROWS` of a path or a frame, or of those by type, read as the log was. There may be none.

    Args:
        known: The log's ids, by role.
    """
    by_type = source.items() if isinstance(source, Mapping) else [(None, source)]
    return without_overlap(*(_rows(of, type_, layout, known) for type_, of in by_type))


def without_overlap(*exports: pl.DataFrame) -> pl.DataFrame:
    """Join exports, so that a row counts as often as it does in the one file that has it most often."""
    return pl.concat([ROWS.to_frame(), *exports]).unique(keep="first", maintain_order=True)


def with_copies(rows: pl.DataFrame, *keys: str) -> pl.DataFrame:
    """Number the rows that agree in these columns from 0, as `copy`."""
    return rows.with_columns(copy=pl.int_range(pl.len()).over(keys))


def _rows(source: Any, type_: Any, layout: dict[str, Any], known: dict[str, Ids]) -> pl.DataFrame:
    name = name_of(source)
    if not (sources := _sources(source, layout["encoding"])):
        return ROWS.to_frame()
    table, time_format = _table(sources, name, type_, layout), layout.get("time_format")
    if time_format is None and "time" in table.cells and may_swap_days_and_months(table.cells["time"]):
        time_format = layout.get("date_format")
    try:
        table = complete_rows(table, layout.get("where"), time_format, known)
    except NoRows:
        return ROWS.to_frame()
    if "time" in table.cells:
        has_any = without_no_times(table.cells["time"]).count()
        table = table.with_column("time", given_times(table, time_format)) if has_any else table.without("time")
    rows = with_signs(with_weights(table), layout.get("bad_ratings")).cells
    cells = {role: as_text(rows[role]) for role in ("order", "type", *PAIR) if role in rows}
    cells |= {"order": bare(cells["order"])} if "order" in cells else {}
    cells |= {role: known[role].respelt(cells[role]) for role in PAIR}
    for role in PAIR:
        refuse_other_spellings(cells[role].unique(maintain_order=True), known[role], name)
    rows = rows.with_columns(**cells, **({} if type_ is None else {"type": pl.lit(str(type_).strip())}))
    rows = rows.with_columns(pl.lit(None).alias(key) for key in (*ROWS, "file") if key not in rows).cast(ROWS)
    rows = rows.with_columns(pl.col("type").str.to_lowercase())
    log.info("%s: %s.", table.source, counted(len(rows), "row"))
    return with_copies(rows, *ROWS, "file").select(ROWS.names())


def _sources(source: Any, encoding: str | None) -> list[Source]:
    """Open a source, but for what stands for a time without events: an empty folder, file, JSON array or frame."""
    is_folder = isinstance(source, str | Path) and (path := Path(source).expanduser()).is_dir()
    if is_folder and not any(file.is_file() and file.stat().st_size for file in path.rglob("[!.]*")):
        return []
    sources = open_tables(source, encoding, is_rule=True)
    return [
        of
        for of in sources
        if (of.content.start.strip() != "[]" if isinstance(of.content, Text) else of.content.header)
    ]


def _table(sources: list[Source], name: str, type_: Any, layout: dict[str, Any]) -> Table:
    """Read the columns that the log had. Without one of them, a return might count as a purchase."""
    asked: dict[str, Any] = {role: layout.get(f"{role}_column") for role in (*PAIR, "weight", "session")}
    had = [role for role in ("time", "type", "order", *SIGNS) if layout.get(f"{role}_column", False) is not False]
    had = [role for role in had if layout[f"{role}_column"] is not None or role == "type"]
    asked |= dict.fromkeys(("time", "type", "order", *SIGNS), False) | {role: layout[f"{role}_column"] for role in had}
    choices = [asked, asked | {"time": None}] if "time" in had else [asked]  # without a header, it has no real name
    if type_ is not None:  # each type's file has columns of its own
        sought = {role: None for role in SIGNS if role in had} | dict.fromkeys(("type", "outcome", "order"), False)
        choices = [of | sought for of in choices]
        choices += [of | {"weight": None} for of in choices if needs_no_weight(str(type_))]
    problems: list[str] = []
    settings: dict[str, Any] = {key: layout.get(key) for key in ("time_format", "encoding", "separator", "where")}
    settings["item_separator"] = layout.get("item_separator", False)
    for columns in choices:
        try:
            table = Reading(layout["format"], Columns(**columns), **settings).table(sources, name)
        except MissingColumn as error:
            problems.append(error.problem)
            continue
        if "time" in table.cells or "time" not in had or table.cells.is_empty():
            return table
    raise LightrecError(f"{problems[0]} Give new events the columns of the run's log.")
