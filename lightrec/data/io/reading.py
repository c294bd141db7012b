"""From files, frames or a named set to each part's events."""

import dataclasses
import logging
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from lightrec.data.events import Part
from lightrec.data.io.columns import Columns
from lightrec.data.io.conditions import columns_in
from lightrec.data.io.events import Frames, count_pairs, read_events
from lightrec.data.io.folders import files_of, joined
from lightrec.data.io.tables import Table, from_frame, read_file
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

    def read(self, sources: dict[Part, Any]) -> tuple[Frames, dict[str, Any]]:
        """The events of each source (a path, or a polars or pandas frame), and the log's layout."""
        parts, layout = {}, {name: value for name, value in vars(self).items() if name != "columns"}
        for part, source in sources.items():
            if source is not None:
                table = self.table(source)
                parts[part] = read_events(table, self.time_format, self.where)
                for role in ("user", "item", "time", "weight", "session"):
                    asked = getattr(self.columns, role)
                    layout.setdefault(f"{role}_column", table.names.get(role) if asked is None else asked)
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
        parts, layout = reading.read(paths)
        for part, file in known.files.items():
            if self.where is None and self.columns == Columns():  # or other rows and columns count
                file.check_edges(count_pairs(parts[part]), paths[part])
        return parts, layout

    def table(self, source: Any) -> Table:
        columns = dataclasses.replace(self.columns, others=columns_in(self.where))
        if not isinstance(source, str | Path):
            return from_frame(source, columns)
        path = Path(source).expanduser()
        tables = [read_file(file, self.format, columns, self.encoding, self.separator) for file in files_of(path)]
        return joined(tables, str(path))
