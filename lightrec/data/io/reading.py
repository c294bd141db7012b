"""From files, frames or a named set to each part's events."""

import dataclasses
import logging
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, Literal

from lightrec.data.events import Part
from lightrec.data.io.columns import Columns
from lightrec.data.io.conditions import columns_in
from lightrec.data.io.events import Frames, count_pairs, read_events, warn_of_two_spellings
from lightrec.data.io.folders import joined, name_of, sources_of
from lightrec.data.io.sources import Source
from lightrec.data.io.tables import Table, read_table
from lightrec.data.named import sets
from lightrec.data.named.demo import demo_log

log = logging.getLogger(__name__)

Format = Literal["table", "lists"]


@dataclass(frozen=True)
class Reading:
    """How to read a log's files or frames."""

    format: str
    columns: Columns
    time_format: str | None
    encoding: str | None
    separator: str | None
    where: str | None = None
    needs_times: bool = True  # for every row

    def read(self, sources: dict[Part, Any]) -> tuple[Frames, dict[str, Any]]:
        """The events of each source (a path, or a polars or pandas frame), and the log's layout."""
        parts, layout = (
            {},
            {name: value for name, value in vars(self).items() if name not in ("columns", "needs_times")},
        )
        for part, source in sources.items():
            if source is not None:
                table = self.table(sources_of(source, self.encoding), name_of(source))
                parts[part] = read_events(table, self.time_format, self.where, self.needs_times)
                names = {role: name for role, name in table.names.items() if role in parts[part] or role == "session"}
                del table
                for role in ("user", "item", "time", "weight", "session"):
                    asked = getattr(self.columns, role)
                    layout.setdefault(f"{role}_column", names.get(role) if asked is None else asked)
        warn_of_two_spellings(parts)
        return parts, layout

    def read_named(self, name: str) -> tuple[Frames, dict[str, Any]]:
        if name == sets.DEMO:
            log.info("The demo log is synthetic.")
            return self.read({"train": demo_log()})
        known = sets.named_set(name)
        asked = {role: column for role, column in vars(self.columns).items() if column is not None}
        columns = dataclasses.replace(known.columns, **asked)
        reading = dataclasses.replace(self, format=known.format, columns=columns)
        paths = {part: file.locate(known.credit) for part, file in known.files.items()}
        parts, layout = reading.read(
            {part: known.as_frame(path) if known.as_frame else path for part, path in paths.items()}
        )
        for part, file in known.files.items():
            if self.where is None and self.columns == Columns(
                may_guess=self.columns.may_guess
            ):  # or other rows and columns count
                file.check_edges(count_pairs(parts[part]), paths[part])
        return parts, layout

    def table(self, sources: Iterable[Source], name: str) -> Table:
        columns = dataclasses.replace(self.columns, others=columns_in(self.where))
        tables: list[Table] = []
        empty: list[Table] = []
        for source in sources:
            table = read_table(source, self.format, columns, self.separator, self.time_format)
            (tables if len(table.cells) else empty).append(table)
            if columns.may_guess and table.time_is_a_guess and len(table.cells):  # which then holds for the others
                columns = dataclasses.replace(columns, time=table.names.get("time"), may_guess="time" in table.names)
        return joined(tables or empty[:1], name)
