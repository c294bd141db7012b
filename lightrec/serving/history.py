"""Adding the events that a request brings to those that its run has."""

from dataclasses import replace

import polars as pl
import torch
from torch import Tensor

from lightrec.data.amounts import without_later_partial_returns
from lightrec.data.dataset import Dataset
from lightrec.data.histories import Histories
from lightrec.data.ids import Ids
from lightrec.data.io.orders import LONGEST_ORDER
from lightrec.data.io.roles import PAIR
from lightrec.data.io.strays import FAR_FUTURE, are_stray
from lightrec.data.trends import DAY
from lightrec.ranking import Query
from lightrec.serving.event_roles import with_roles
from lightrec.serving.lookup import Lookup

_SAMPLE = 1000  # of the log's times, beside which a history's may be strays


def with_history(
    query: Query, ids: pl.Series, rows: Tensor, events: pl.DataFrame, as_of: int | None, lookup: Lookup
) -> Query:
    """Add events to a query. A user with new target events is then known by a history, and not by a learnt vector.

    Args:
        query: The query for the users of these `ids`, whose `rows` (m) in the run are -1 where it has none.
    """
    dataset, types = lookup.dataset, lookup.dataset.types
    events = without_later_partial_returns(events, dataset.amounts, dataset.users, dataset.items)
    events = _without_logged(with_roles(events, types), ids, query.events, dataset)
    users = Ids(ids).rows(events["user"])
    events, users = events.filter((users >= 0).numpy()), users[users >= 0]
    items, logged = lookup.items(events["item"], "in the history went unused"), dataset.logged_histories
    # An event without a time is as recent as any before it, and one without a weight has the usual one.
    times, now = None, query.time if as_of is None else query.time and as_of
    if logged.end is not None and now is not None:
        given = pl.col("time") if "time" in events else pl.lit(None, pl.Int64)
        events = events.with_columns(time=pl.when(given < FAR_FUTURE if logged.end < FAR_FUTURE else True).then(given))
        events = events.with_columns(_without_late_strays(events["time"], logged)) if as_of is None else events
        latest = pl.col("time").cum_max().forward_fill().over("user").clip(lower_bound=now)
        times = _column(events.select(pl.col("time").fill_null(latest)), "time", now, pl.Int64)
        now = max([now, *times.sort().values[-1:].tolist()])
    weights = None if logged.weights is None else _column(events, "weight", dataset.graph.usual_weight, pl.Float64)
    places = _column(events, "type", 0, pl.UInt8) if types else None

    def new(kept: Tensor) -> Histories:
        columns = (None if column is None else column[kept] for column in (times, weights, places))
        return Histories.of_events(len(ids), users[kept], items[kept], *columns)

    is_target, has_type = (
        torch.tensor(of.to_numpy()) for of in (events["role"] == "target", events["type"].is_not_null())
    )
    is_liked, is_known = is_target & reaches_min_weight(events, dataset), (items >= 0) & (items < len(dataset.items))
    has_news = torch.bincount(users[is_target], minlength=len(ids)) > 0
    earlier = logged[rows.where(has_news, -1)].merged(query.known[rows.where(~has_news, -1)])
    everything = earlier.merged(new(is_known & is_liked))
    lookup.note(events["item"], items >= len(dataset.items), "new item", "in the history went unused")
    undone, constraints = new((items >= 0) & ~is_target & ~has_type), query.constraints
    hidden = undone.merged(new((items >= 0) & is_target & ~(is_liked & dataset.repeats)))
    if query.activity is not None and types.negative:  # new events may turn an item down, or bring it back
        activity, before = query.activity.merged(new((items >= 0) & has_type)), constraints.hidden
        undone, hidden = (
            undone.merged(types.rejected(activity, withdrawn=False)),
            hidden.merged(types.rejected(activity)),
        )
        hidden = hidden if dataset.repeats else hidden.merged(logged[rows])
        constraints = constraints.replace(hidden=before and before.without(types.rejected(query.activity)))
    everything = everything.without(undone)
    query = replace(
        query,
        users=query.users.where(~has_news, -1),
        histories=dataset.usable(everything),
        with_untrained=None if query.with_untrained is None else everything,
        constraints=constraints.hiding(hidden),
        time=now,
    )
    if query.activity is None:
        return query
    activity = query.activity.merged(new(is_known & has_type & (is_liked | ~is_target)))
    return query.with_activity(activity)


def _without_logged(events: pl.DataFrame, ids: pl.Series, logged: Histories, dataset: Dataset) -> pl.DataFrame:
    """Leave out the events that are among those `logged` for the users of these ids. Only times can tell."""
    if "time" not in events or logged.times is None or logged.end is None:
        return events
    slack = LONGEST_ORDER if dataset.layout.get("order_column") else 0  # the fit gave an order its first row's time
    if not (events["time"] <= logged.end + slack).any():
        return events
    old = pl.DataFrame({"user": ids[logged.users.numpy()], "item": dataset.items.at(logged.items)})
    old = old.with_columns(then=logged.times.numpy(), type=None if logged.types is None else logged.types.numpy())
    events = events.with_row_index()
    alike = events.join(old.cast({"type": pl.UInt8}), [*PAIR, "type"], nulls_equal=True)
    is_judged = pl.col("type").is_not_null() | (pl.col("role") == "target")
    same = alike.filter(is_judged, (pl.col("time") - pl.col("then")).is_between(0, slack))
    return events.join(same, "index", "anti", maintain_order="left").drop("index")


def _without_late_strays(times: pl.Series, logged: Histories) -> pl.Series:
    """Move the times that lie far beyond all others to just after those, in order, or one would become "now"."""
    assert logged.times is not None and logged.end is not None
    if not (times > logged.end + 31 * DAY).any():
        return times
    sample = pl.Series(
        logged.times[torch.linspace(0, len(logged.times) - 1, _SAMPLE, dtype=torch.float64).long()].numpy()
    )
    is_stray = are_stray(pl.concat([times, sample, pl.Series([logged.end])]))[: len(times)]
    usual = times.set((is_stray & (times > logged.end)).fill_null(False), None)
    return usual.fill_null(times.rank("dense").cast(pl.Int64) + max([logged.end, *usual.drop_nulls().top_k(1)]))


def _column(events: pl.DataFrame, name: str, default: float, dtype: type[pl.DataType]) -> Tensor:
    if name not in events:
        return torch.tensor(pl.repeat(default, len(events), dtype=dtype, eager=True).to_numpy())
    return torch.tensor(events[name].fill_null(default).to_numpy())


def reaches_min_weight(events: pl.DataFrame, dataset: Dataset) -> Tensor:
    """Mark the events of those pairs whose summed weight makes them edges: (events)."""
    if "weight" not in events:
        return torch.ones(len(events), dtype=torch.bool)
    least = dataset.layout["min_weight"] or 0
    return torch.tensor(
        events.select(pl.col("weight").filter(pl.col("role") == "target").sum().over(PAIR) >= least)
        .to_series()
        .to_numpy()
    )
