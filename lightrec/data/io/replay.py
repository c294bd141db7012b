"""What a backtest asks of the reader: the log as it was at a moment, or with each event's value and group."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

import polars as pl

from lightrec.data.io.conditions import amounts, columns_in
from lightrec.data.io.events import row_name
from lightrec.data.io.open import Table
from lightrec.data.io.roles import place_of
from lightrec.data.io.types import as_text
from lightrec.errors import require

_TERM = "term:"  # before the name of a column that the value reads


@dataclass(frozen=True)
class Replay:
    """How to read a log for a backtest. A file that lacks the columns, as one of views may, gives no value or group.

    Attributes:
        before: Later rows are left out before any is judged, so that not even a later return is known.
        value: An SQL expression, for the column `value`.
        group: A column's name, for the column `group`.
    """

    before: int | None = None
    value: str | None = None
    group: str | None = None

    def places(self, header: Sequence[str]) -> dict[str, int]:
        """Return the places of the further columns to read."""
        names = {_TERM + name: name for name in columns_in(self.value)} | ({"group": self.group} if self.group else {})
        return {role: place for role, name in names.items() if (place := place_of([name], header)) is not None}

    def applied(self, table: Table, time_format: str | None) -> Table:
        """Cut a table whose times have been read, and work out its values and groups."""
        rows, terms = table.cells, columns_in(self.value)
        require("time" in rows, f"A backtest needs dates, and {table.source} has none. Name --data.time_column.")
        if self.before is not None:
            rows = rows.filter(pl.col("time").dt.epoch("us") < self.before)
        if self.value and all(_TERM + name in rows for name in terms):
            cells = rows.select(pl.col("line").alias(_TERM), *(rows[_TERM + name].alias(name) for name in terms))
            setting = f"{table.source}: data.value"
            rows = rows.with_columns(value=amounts(self.value, cells, partial(row_name, rows), setting, time_format))
        if "group" in rows:
            rows = rows.with_columns(as_text(rows["group"]))
        return replace(table, cells=rows.drop(pl.selectors.starts_with(_TERM)))
