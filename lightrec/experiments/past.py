"""A whole log, as a backtest sees it: what was known before a moment, and what users took afterwards."""

import logging
from dataclasses import replace

import polars as pl

from lightrec.data.choices import FIRST_REAL_TIME, usual_days
from lightrec.data.datamodule import InteractionData
from lightrec.data.events import LABELS, Events
from lightrec.data.features.leaks import leaking
from lightrec.data.ids import Ids
from lightrec.data.io.conditions import columns_in
from lightrec.data.io.lookups import ID, one_row_each, read_lookup
from lightrec.data.io.open import Snapshot
from lightrec.data.io.replay import Replay
from lightrec.data.io.roles import PAIR, place_of
from lightrec.data.io.signs import without_partial_returns
from lightrec.data.io.types import as_text
from lightrec.data.other_events import others_split_off
from lightrec.data.trends import DAY
from lightrec.errors import counted, require, warn

log = logging.getLogger(__name__)


class Past:
    """A log that is read once, and cut into its last periods.

    Attributes:
        events: The target events that nothing undid, in time's order, perhaps with a `value` and a `group`.
        bounds: When each period begins, and when the last ends, in microseconds.
    """

    def __init__(self, data: InteractionData, periods: int, days: int | None, by: str | None) -> None:
        self._sources = data.sources = Snapshot.of(data.sources, data.reading.encoding)
        given, layout = data.read_by(replace(data.reading, replay=Replay(value=data.value, group=by)))
        require(len(given) == 1, "A backtest cuts the log itself, so it takes no validation_path or test_path.")
        require(given["train"].select(pl.min("time")).item() >= FIRST_REAL_TIME, "A backtest needs real dates.")
        given["train"] = without_partial_returns(given["train"]).cast(dict.fromkeys(PAIR, pl.String))
        types = data.funnel.apply(given)
        self._firsts = {role: given["train"].group_by(role).agg(pl.min("time")) for role in PAIR}
        self._targets, self._least_weight = given["train"], data.filters.min_weight or 0
        if types:
            self._targets = self._targets.filter(pl.col("type").is_in(list(map(types.index, types.targets))))
            others_split_off(given, types, {})
        self.events = given["train"].sort("time", maintain_order=True)
        self.bounds = _bounds(self._targets, periods, days or usual_days(self._targets))
        self._tables = {
            table.role: read_lookup(table.source, table.role, Ids.of(self._firsts[table.role][table.role]), layout)
            for table in data.given_tables()
        }
        if data.value:
            self._check_values(data.value)
        if by and "group" not in self.events:
            self._group_by_attribute(by)
        if "item" in self._tables:
            self._drop_leaks(is_asked_for=bool(data.tables["item"].names))

    def rewind(self, data: InteractionData, start: int) -> None:
        """Leave the data only what was known before this moment. A table keeps the ids that the log had by then."""
        data.sources, data.reading = self._sources, replace(data.reading, replay=Replay(before=start))
        for role, rows in self._tables.items():
            known = rows.filter(pl.col(ID).is_in(self._known(role, start))).drop(pl.selectors.by_index(1))
            names = data.tables[role].names if known.width > 1 else []
            data.tables[role] = replace(data.tables[role], source=known.rename({ID: rows.columns[1]}), names=names)

    def taken(self, start: int, end: int, repeats: bool) -> pl.DataFrame:
        """Return the distinct pairs of a period, with their `value` and `group`, and whether the user `is_known`."""
        events = self.events.filter(pl.col("time").is_between(start, end, closed="left"))
        if not repeats:  # no list may hold these
            events = events.join(self._targets.filter(pl.col("time") < start), PAIR, "anti", maintain_order="left")
        merges = {"value": pl.sum("value").clip(0), "weight": pl.sum("weight"), "group": pl.first("group")}
        pairs = events.group_by(PAIR, maintain_order=True).agg(of for name, of in merges.items() if name in events)
        pairs = pairs.filter(pl.col("weight") >= self._least_weight) if "weight" in pairs else pairs
        return pairs.with_columns(is_known=pl.col("user").is_in(self._known("user", start)))

    def _known(self, role: str, start: int) -> pl.Series:
        return self._firsts[role].filter(pl.col("time") < start)[role].implode()

    def _check_values(self, value: str) -> None:
        has_values = "value" in self.events and self.events["value"].count()
        require(has_values, f"data.value needs {' and '.join(columns_in(value))}, but the log's targets lack one.")
        if empty := self.events.filter(pl.col("time") >= self.bounds[0])["value"].null_count():
            warn(f"data.value is empty for {counted(empty, 'event')}, which count as worth nothing.")

    def _group_by_attribute(self, by: str) -> None:
        for role, rows in self._tables.items():
            if (place := place_of([by], rows.columns)) is not None:
                groups = one_row_each(pl.DataFrame({ID: rows[ID], "group": as_text(rows.to_series(place))}))
                self.events = self.events.join(groups.rename({ID: role}), role, "left", maintain_order="left")
                return
        require(False, f"--by: neither the log nor a table of items or users has a column {by!r}.")

    def _drop_leaks(self, is_asked_for: bool) -> None:
        """Leave out the catalogue's columns that follow the periods' events, which no earlier fit could tell."""
        rows, events = self._tables["item"], self._targets
        users, items = (Ids.of(events[role]) for role in PAIR)
        times = events["time"].to_torch()
        labels = (times >= self.bounds[0]) * LABELS.index("test")
        whole = Events.of(len(users), users.rows(events["user"]), items.rows(events["item"]), labels, times)
        if leaks := leaking(one_row_each(rows.drop(pl.selectors.by_index(1))), items, whole):
            cause = f"The item table seems to have {', '.join(leaks)} from the whole log, which gives away the periods."
            if is_asked_for:
                return warn(f"{cause} Unless it was known before them, keep it out of data.item_features.")
            log.info("%s Left out.", cause)
            self._tables["item"] = rows.drop(leaks)


def _bounds(events: pl.DataFrame, periods: int, days: int) -> list[int]:
    first, end = events.select(pl.min("time"), end=(pl.max("time") // DAY + 1) * DAY).row(0)
    require(
        end - periods * days * DAY > first,
        f"{counted(periods, 'period')} of {counted(days, 'day')} leave nothing to fit on, since the log spans "
        f"{counted((end - first) // DAY + 1, 'day')}. Lower --periods or --days.",
    )
    log.info("Periods: the last %d, of %s each. Change them with --periods and --days.", periods, counted(days, "day"))
    return list(range(end - periods * days * DAY, end + 1, days * DAY))
