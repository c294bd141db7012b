"""The query for a request's users: what the run knows of them, and what the request adds."""

from dataclasses import dataclass, replace

import polars as pl
import torch
from torch import Tensor

from lightrec.data.dataset import Dataset
from lightrec.data.histories import Histories
from lightrec.data.ids import Ids
from lightrec.data.io.roles import PAIR
from lightrec.errors import require
from lightrec.ops import SparseMatrix
from lightrec.ranking import Query
from lightrec.ranking.query import usable
from lightrec.serving.lookup import Lookup


@dataclass(frozen=True)
class Attributes:
    """The features (users, features) of users from a table."""

    users: Ids
    features: SparseMatrix


def with_history(query: Query, ids: pl.Series, rows: Tensor, events: pl.DataFrame, lookup: Lookup) -> Query:
    """Those who have events here are then known by them and by what the run's log held.

    Args:
        query: For the users of these `ids`, whose `rows` in the run are -1 where it has none.
    """
    dataset = lookup.dataset
    users = Ids(ids).rows(events["user"])
    events, users = events.filter((users >= 0).numpy()), users[users >= 0]
    items, logged = lookup.items(events["item"], "in the history went unused"), dataset.logged_histories
    # An event without a time is as recent as any before it, and one without a weight counts once.
    times, now = None, query.time
    if logged.end is not None and now is not None:
        given = pl.col("time") if "time" in events else pl.lit(None, pl.Int64)
        events = events.with_columns(time=given)
        latest = pl.col("time").cum_max().forward_fill().over("user").clip(lower_bound=now)
        times = _column(events.select(pl.col("time").fill_null(latest)), "time", now, pl.Int64)
        now = max([now, *times.sort().values[-1:].tolist()])
    weights = None if logged.weights is None else _column(events, "weight", 1, pl.Float64)

    def new(kept: Tensor) -> Histories:
        columns = (None if column is None else column[kept] for column in (times, weights))
        return Histories.of_events(len(ids), users[kept], items[kept], *columns)

    is_liked, has_news = reaches_min_weight(events, dataset), torch.bincount(users, minlength=len(ids)) > 0
    earlier = logged[rows.where(has_news, -1)].merged(query.known[rows.where(~has_news, -1)])
    everything = earlier.merged(new((items >= 0) & (items < len(dataset.items)) & is_liked))
    lookup.note(events["item"], items >= len(dataset.items), "new item", "in the history went unused")
    assert query.hidden is not None
    return replace(
        query,
        users=query.users.where(~has_news, -1),
        histories=usable(everything, dataset.graph),
        with_untrained=None if query.with_untrained is None else everything,
        hidden=query.hidden.merged(new((items >= 0) & ~(is_liked & dataset.repeats))),
        time=now,
    )


def at_time(query: Query, time: int) -> Query:
    """At this time, and so without any later event."""
    require(query.time is not None, "as_of needs a run whose log had times.")

    def before(histories: Histories) -> Histories:
        return (
            histories
            if histories.times is None or (histories.end or time) <= time
            else histories.filter(histories.times <= time)
        )

    untrained = query.with_untrained and before(query.with_untrained)
    return replace(
        query, histories=before(query.histories), known=before(query.known), with_untrained=untrained, time=time
    )


def with_dropped_hidden(query: Query, ids: pl.Series, dataset: Dataset) -> Query:
    """A user whom the filters dropped has no row, yet must not get the very items that were dropped."""
    if dataset.dropped is None or query.hidden is None or (query.users >= 0).all():
        return query
    users, histories = dataset.dropped
    return replace(query, hidden=query.hidden.merged(histories[users.rows(ids)].to(query.users.device)))


def with_pairs_hidden(query: Query, ids: pl.Series, pairs: pl.DataFrame, lookup: Lookup) -> Query:
    users, known = Ids(ids).rows(pairs["user"]), lookup.dataset.users
    others = pairs["user"].filter((users < 0).numpy()).unique(maintain_order=True)
    lookup.note_other_spelling(others, known.rows(others), known)
    items = lookup.items(pairs["item"].filter((users >= 0).numpy()), "among the pairs to exclude went unused")
    barred = Histories.of_events(len(ids), users[users >= 0][items >= 0], items[items >= 0])
    return replace(query, hidden=barred if query.hidden is None else query.hidden.merged(barred))


def with_attributes(query: Query, ids: pl.Series, table: Attributes) -> Query:
    """A table's row stands for any that the run has."""
    if query.attributes is None:
        return query
    places = table.users.rows(ids)
    both = query.attributes.above(table.features.take_rows(places).to(query.users.device))
    return replace(
        query, attributes=both.take_rows((torch.arange(len(ids)) + len(ids) * (places >= 0)).to(query.users.device))
    )


def _column(events: pl.DataFrame, name: str, default: int, dtype: type[pl.DataType]) -> Tensor:
    column = (
        events[name].fill_null(default) if name in events else pl.repeat(default, len(events), dtype=dtype, eager=True)
    )
    return torch.tensor(column.to_numpy())


def reaches_min_weight(events: pl.DataFrame, dataset: Dataset) -> Tensor:
    """True for the events of those pairs whose summed weight makes them edges."""
    if "weight" not in events:
        return torch.ones(len(events), dtype=torch.bool)
    least = dataset.layout["min_weight"] or 0
    return torch.tensor(events.select(pl.sum("weight").over(PAIR) >= least).to_series().to_numpy())
