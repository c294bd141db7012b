"""A query for users of whom there is news since the run was fitted."""

from dataclasses import replace

import polars as pl
import torch
from torch import Tensor

from lightrec.data.dataset import Dataset
from lightrec.data.histories import Histories
from lightrec.data.ids import Ids
from lightrec.data.io.events import PAIR
from lightrec.ranking import Query
from lightrec.ranking.query import usable
from lightrec.serving.lookup import Lookup


def history_query(events: pl.DataFrame, lookup: Lookup, everyone: Query) -> tuple[pl.Series, Query]:
    """The users of these events, and a query that knows each by them and by what the run's log held."""
    dataset = lookup.dataset
    ids = events["user"].unique(maintain_order=True)
    rows = lookup.owners(ids)
    logged = dataset.logged_histories
    users, items = Ids(ids).rows(events["user"]), lookup.items(events["item"], "in the history went unused")
    # An event without a time is as recent as any, and one without a weight counts once.
    times = None if logged.end is None else _column(events, "time", logged.end, pl.Int64)
    weights = None if logged.weights is None else _column(events, "weight", 1, pl.Float64)

    def new(kept: Tensor) -> Histories:
        return Histories.of_events(
            len(ids),
            users[kept],
            items[kept],
            *(None if column is None else column[kept] for column in (times, weights)),
        )

    is_liked = _reaches_min_weight(events, dataset)
    histories = usable(logged[rows].merged(new((items >= 0) & is_liked)), dataset.graph)
    assert everyone.hidden is not None
    hidden = everyone.hidden[rows].merged(new((items >= 0) & ~(is_liked & dataset.repeats)))
    time = None if times is None or logged.end is None else max(logged.end, int(times.max()))
    return ids, replace(everyone, users=torch.full_like(rows, -1), histories=histories, hidden=hidden, time=time)


def _column(events: pl.DataFrame, name: str, default: int, dtype: type[pl.DataType]) -> Tensor:
    column = events[name] if name in events else pl.repeat(default, len(events), dtype=dtype, eager=True)
    return torch.tensor(column.to_numpy())


def _reaches_min_weight(events: pl.DataFrame, dataset: Dataset) -> Tensor:
    if (min_weight := dataset.layout["min_weight"]) is None or "weight" not in events:
        return torch.ones(len(events), dtype=torch.bool)
    return torch.tensor(events.select(pl.sum("weight").over(PAIR) >= min_weight).to_series().to_numpy())
