"""Reading a log's files, its frames or a named set into each part's events."""

import io
import logging
import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import Any, Literal

import polars as pl

from lightrec.data.events import Part
from lightrec.data.io.conditions import columns_in
from lightrec.data.io.dialect import Grid, Line, first_lines
from lightrec.data.io.events import (
    Frames,
    complete_rows,
    events_of,
    needs_no_weight,
    with_times,
    with_weights,
)
from lightrec.data.io.frames import Frame, holds_records
from lightrec.data.io.open import Source, Table, name_of, open_tables, reading, require_room_for_rows
from lightrec.data.io.orders import with_orders
from lightrec.data.io.replay import Replay
from lightrec.data.io.roles import (
    PAIR,
    SIGNS,
    Columns,
    MissingColumn,
    find_column,
    guess_times,
    guess_type,
    is_header,
    own_time_column,
    place_of,
    time_of_each_element,
)
from lightrec.data.io.shapes import Separator, with_one_item_a_row, with_orders_filled
from lightrec.data.io.signs import bad_ratings, with_signs, without_partial_returns
from lightrec.data.io.text import Text
from lightrec.data.io.types import as_text, date_format
from lightrec.data.named import sets
from lightrec.data.named.demo import demo_log
from lightrec.errors import counted, require

log = logging.getLogger(__name__)

Format = Literal["table", "lists"]


@dataclass(frozen=True)
class Reading:
    """The settings by which a log's files or frames are read."""

    format: str
    columns: Columns
    time_format: str | None
    encoding: str | None
    separator: str | None
    where: str | None = None
    needs_times: bool = True  # for every row
    cuts_weights: bool = False  # at a least weight that the user gave
    replay: Replay | None = None
    item_separator: Separator = None

    def read(
        self, sources: dict[Part, Any], check_edges: Callable[[Any, int], None] | None = None
    ) -> tuple[Frames, dict[str, Any]]:
        """Return the events of each source, and the log's layout. A source is a path, a frame, or those by type."""
        parts: Frames = {}
        layout = {name: getattr(self, name) for name in ("format", "time_format", "encoding", "separator", "where")}
        for part, source in sources.items():
            if isinstance(source, Mapping):
                require(source, "data.path names no file.")
                by_type = {name: self._of_type(str(name), of, layout, check_edges) for name, of in source.items()}
                parts[part], layout["type_column"] = _joined_types(by_type), None
            elif source is not None:
                parts[part] = self._events(source, layout, check_edges)
        return parts, layout

    def read_named(self, name: str) -> tuple[Frames, dict[str, Any]]:
        """Return the events of each part of a named set, and its layout."""
        if name == sets.DEMO:
            log.info("The demo log is synthetic.")
            return self.read({"train": demo_log()})
        known = sets.named_set(name)
        asked = {
            role: column for role, column in vars(self.columns).items() if column is not None and column is not False
        }
        files = {}

        def located(file: Any) -> Any:
            if isinstance(file, Mapping):
                return {name: located(of_type) for name, of_type in file.items()}
            files[path := file.locate(known.credit)] = file
            return known.as_frame(path) if known.as_frame else path

        def check_edges(source: Any, edges: int) -> None:
            path = source if isinstance(source, Path) else next(iter(files))  # a frame is made of the only file
            files[path].check_edges(edges, path)

        sources = {part: located(file) for part, file in known.files.items()}
        as_published = replace(self, format=known.format, columns=Columns(**known.columns | asked))
        return as_published.read(sources, check_edges if not (self.where or self.replay or asked) else None)

    def _of_type(self, name: str, source: Any, layout: dict[str, Any], check: Any) -> pl.DataFrame:
        """Read a source whose events all have this type. One of views may lack the weights."""
        columns = replace(self.columns, type=False, outcome=False, order=False)
        try:
            return replace(self, columns=columns)._events(source, layout, check)
        except MissingColumn:
            if columns.weight is None or not needs_no_weight(name):
                raise
            layout.setdefault("weight_column", columns.weight)
            return (
                replace(self, columns=replace(columns, weight=None))
                ._events(source, layout, check)
                .with_columns(weight=1.0)
            )

    def _events(self, source: Any, layout: dict[str, Any], check: Callable[[Any, int], None] | None) -> pl.DataFrame:
        """Read one source's events. The first source that is read fills in the layout."""
        as_the_log = replace(self, item_separator=layout.get("item_separator", self.item_separator))
        table = as_the_log.table(open_tables(source, self.encoding), name_of(source))
        layout["item_separator"] = table.item_separator
        layout.setdefault("date_format", date_format(table.cells["time"]) if "time" in table.cells else None)
        table = complete_rows(replace(table, drops_untimed=bool(self.replay)), self.where, self.time_format)
        table = with_times(table, self.time_format, not self.needs_times)
        table = self.replay.applied(table, self.time_format) if self.replay else table
        for role in SIGNS:  # a column that a condition reads, or whose weights are netted or cut, has been decided on
            is_weight = table.names.get(role) == table.names.get("weight") and (role != "rating" or self.cuts_weights)
            if is_weight or place_of(columns_in(self.where), [table.names.get(role, "")]) is not None:
                table = table.without(role)
        if layout.get("user_column") is not None and "time" not in table.cells:  # a held-out file follows the log
            table = table.without("order")
        if layout.get("bad_ratings") is None:
            layout["bad_ratings"] = bad_ratings(table)
        events, edges = events_of(with_orders(table := with_signs(with_weights(table), layout["bad_ratings"])))
        if check:
            check(source, edges)
        for role, asked in vars(self.columns).items():
            if f"{role}_column" not in layout or (role in SIGNS and role in table.names):
                layout[f"{role}_column"] = (
                    table.names.get(role) if asked is None or (asked is False and role == "time") else asked
                )
        return events

    def table(self, sources: Iterable[Source], name: str, seeks_times: bool = True) -> Table:
        """Read the wanted columns of each source, and join them. The first source with rows settles a guessed time."""
        columns, tables, seeks_times = self.columns, [], seeks_times and self.columns.time is not False
        for source in sources:
            with reading(source.name):
                tables.append(table := self._table(source, columns, seeks_times))
            if columns.type is None and len(table.cells):  # or each file might take another column, or none
                columns = replace(columns, type=table.names.get("type"))
            if seeks_times and table.time_is_a_guess and len(table.cells):
                columns, seeks_times = replace(columns, time=table.names.get("time")), "time" in table.names
        table = with_orders_filled(_joined([table for table in tables if len(table.cells)] or tables[:1], name))
        table, separator = with_one_item_a_row(table, self.item_separator)
        return replace(table, item_separator=separator)

    def _table(self, source: Source, columns: Columns, seeks_times: bool) -> Table:
        content, name, others = source.content, source.name, columns_in(self.where)
        if isinstance(content, Frame):
            own: Grid | Frame = _with_an_event_a_row(content, columns, source)
            places = columns.locate(source.with_folders(own).header, others, name)
            if own is not content and columns.time is None and places["item"] < len(own.header):
                places |= time_of_each_element(places, own.sample())
        elif self.format == "lists":
            require(not others and columns.session is None, "Lists have no columns to name.")
            return _from_lists(content, name)
        else:
            first = _first_row(content.start, columns, source, source.separator or self.separator)
            own = Grid(content, first, name)
            places = columns.locate([*first.cells, *source.with_folders(own).header[len(first.cells) :]], others, name)
            if columns.by_position and not Columns().is_first_row(first.cells):
                own.has_header = is_header(first.cells, own.sample(), [places[role] for role in PAIR])
                if own.has_header:
                    log.info("%s: line %d is taken for a header, and left out.", name, first.place + 1)
        rows, time_is_a_guess = source.with_folders(own), "time" not in places
        sample = cache(rows.sample)
        if source.folders and columns.time is None:  # a file's own times are finer than its folder's date
            places |= {} if (place := own_time_column(own.sample(), self.time_format)) is None else {"time": place}
        if columns.type is None and "type" not in places:
            places |= guess_type(places, sample())
        if seeks_times:
            places |= guess_times(places, sample(), columns.time is not None, self.time_format, name)
        places |= self.replay.places(rows.header) if self.replay else {}
        table = replace(source.read(rows, places, self.time_format), time_is_a_guess=time_is_a_guess)
        if isinstance(own, Grid) and not own.has_header:
            _show_doubtful_start(table, own.first)
        return table


def _with_an_event_a_row(frame: Frame, columns: Columns, source: Source) -> Frame:
    """Give each element of a row's list of events, or of items, a row of its own."""

    def item_type(of: Frame) -> Any:
        header = source.with_folders(of).header
        place = find_column("item", header, columns.item) if columns.is_first_row(header) else None
        return None if place is None else of.schema.get(header[place], pl.String)

    def has_ids(of: Frame) -> bool:
        return (dtype := item_type(of)) is not None and not holds_records(dtype)

    lists = [name for name, dtype in frame.schema.items() if holds_records(dtype)]
    frame = frame.with_a_row_for_each(has_ids) or (frame.exploded(lists[:1]) if lists else frame)  # to show its fields
    if not has_ids(frame) or item_type(frame) != pl.List:
        return frame
    header = frame.header
    places = (find_column(role, header, asked) for role, asked in vars(columns).items() if role != "user")
    names = {header[place] for place in places if place is not None}
    return frame.exploded([name for name, dtype in frame.schema.items() if name in names and dtype == pl.List])


def _joined_types(by_type: dict[Any, pl.DataFrame]) -> pl.DataFrame:
    """Put the events of several files together, each with its file's type."""
    timed = [str(name) for name, events in by_type.items() if "time" in events]
    require(
        len(timed) in (0, len(by_type)),
        f"Only the {' and '.join(timed)} events have times, so the types cannot be cut at one moment. Give all a time "
        "column, or none.",
    )
    typed = (
        without_partial_returns(of).with_columns(type=pl.lit(str(name).strip().lower(), pl.Categorical))
        for name, of in by_type.items()
    )
    return pl.concat(typed, how="diagonal_relaxed")


def _from_lists(text: Text, name: str) -> Table:
    words = pl.col("text").str.extract_all(r"\S+")
    lines = pl.DataFrame(
        {"text": [line for of in text.pieces() for line in io.StringIO(of, newline=None)]}
    ).with_row_index("line", offset=1)
    lists = lines.select("line", user=words.list.first(), item=words.list.slice(1))
    require_room_for_rows(lists.select(pl.col("item").list.len().sum()).item(), len(PAIR), name)
    return Table(name, lists.explode("item", empty_as_null=False).cast(dict.fromkeys(PAIR, pl.Categorical)), {})


def _first_row(text: str, columns: Columns, file: Source, separator: str | None) -> Line:
    """Return the first line that shows the wanted columns, or else the very first, so that an error can show it."""
    lines, source = first_lines(text, separator, otherwise=" "), file.name
    folders = [] if columns.by_position else list(file.folders)
    if not columns.by_position and lines[0].separator != " " and columns.is_first_row([*lines[0].cells, *folders]):
        return lines[0]
    if not (found := [line for line in lines if columns.is_first_row([*line.cells, *folders])]):
        return max((line for line in lines if line.place == lines[0].place), key=lambda line: len(line.cells))
    # A title may well hold the words "user" and "item", and it has two words for any positions.
    if not columns.by_position or 2 * sum(line.separator == " " for line in found) < len(found):
        found.sort(key=lambda line: line.separator == " ")
    if columns.by_position:  # edge lists often begin with comments
        found.sort(key=lambda line: line.cells[0].partition(" ")[0] == "#" and not Columns().is_first_row(line.cells))
        if found[0].separator != "\t":  # positions fit any separator, and cells may hold any but a tab
            fitting = [repr(line.separator) for line in found if line.place == found[0].place]
            require(len(fitting) == 1, f"{source}: the separator may be {' or '.join(fitting)}. Set --data.separator.")
    if above := {line.place for line in lines if line.place < found[0].place and any(line.cells)}:
        log.info("%s: %s above the table left out.", source, counted(len(above), "line"))
    return found[0]


def _show_doubtful_start(table: Table, first: Line) -> None:
    """Show the first event if lines above it were skipped, or if its ids are words that no other row has."""
    pairs = table.cells.select(PAIR)
    if first.place or all(not re.search(r"\d", ids[0] or "0") and (ids == ids[0]).sum() == 1 for ids in pairs):
        start = f"start on line {first.place + 1}, with the user {pairs[0, 0]!r} and the item {pairs[0, 1]!r}"
        log.info("%s: the events %s. If that is a header, give its names for the columns.", table.source, start)


def _joined(tables: list[Table], name: str) -> Table:
    """Put tables one after the other. A column whose type differs among them becomes text."""
    first, files, frames = tables[0], pl.Enum([table.source for table in tables]), []
    if len(tables) == 1:
        return first
    mixed = [role for role in first.names if len({table.cells.schema.get(role) for table in tables} - {None}) > 1]
    for table in tables:
        is_alike = ("time" in table.cells) == ("time" in first.cells)
        require(is_alike, f"Only one of {first.source} and {table.source} has a time column.")
        texts = [as_text(column) for column in table.cells if column.name in mixed]
        frames.append(table.cells.with_columns(*texts, file=pl.lit(table.source, files)))
    return replace(
        first, source=f"{name} ({counted(len(tables), 'file')})", cells=pl.concat(frames, how="diagonal_relaxed")
    )
