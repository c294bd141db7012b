"""From a request to its query and constraints: what the run knows of its users, and what the request adds."""

from collections.abc import Mapping
from dataclasses import replace

import polars as pl
import torch
import torch.nn.functional as F
from torch import Tensor

from lightrec.data.dataset import Dataset
from lightrec.data.graph import Graph
from lightrec.data.histories import Histories
from lightrec.data.ids import Ids
from lightrec.data.io.types import spelt_moment
from lightrec.errors import LightrecError
from lightrec.ranking import Constraints, Query
from lightrec.ranking.baskets import with_baskets
from lightrec.ranking.lists import similar_items
from lightrec.serving.history import with_history
from lightrec.serving.inputs import Attributes
from lightrec.serving.lookup import IdValues, Lookup, spelt
from lightrec.serving.request import ListRequest
from lightrec.serving.rules import on_shelf, rules_of

_STAND_INS = 3


def query_for(
    request: ListRequest, everyone: Query, lookup: Lookup, outcome: str = "got the popular items"
) -> tuple[pl.Series, Query]:
    """Return the ids of the users whom a request is for and their query, given the query for all the run's users.

    Args:
        outcome: What a note says of unknown users. If it is empty, or there is a basket, they get no note.
    """
    dataset, users, events, table = lookup.dataset, request.users, request.history, request.user_table
    fitted = dataset.features.get("user")
    tables = [of for of in (fitted and Attributes(fitted.extra, fitted.of_extra), table) if of]
    ids, rows = lookup.users(
        users, events, [of.users for of in tables], table and table.users, "" if request.basket is not None else outcome
    )
    is_everyone = users is None and events is None and len(rows) == len(everyone) and rows.min() >= 0
    query = everyone if is_everyone else _with_dropped_hidden(everyone[rows.to(everyone.users.device)], ids, dataset)
    if events is not None:
        query = with_history(query, ids, rows, events, request.time, lookup)
    if request.time is not None:
        query = _at_time(query, request.time, everyone.time)
    for of in tables:
        query = _with_attributes(query, ids, of)
    if rules := rules_of(request, lookup):
        query = query.constrained(**rules)
    if request.include_seen and dataset.types.negative:
        query = query.constrained(hidden=dataset.types.rejected(query.events))
    if request.exclude_pairs is not None:
        query = _with_pairs_hidden(query, ids, request.exclude_pairs, lookup)
    query = on_shelf(query, request)
    return ids, query if request.basket is None else _with_baskets(query, ids, request.basket, lookup)


def _with_baskets(query: Query, users: pl.Series, given: IdValues | Mapping[str, IdValues], lookup: Lookup) -> Query:
    """Give all users one basket, or each the one under that user's id. Its items stay off the list."""
    baskets = [given[user] for user in users] if isinstance(given, Mapping) else [given]
    texts = [spelt(basket, lookup.catalog.items, "item") for basket in baskets]
    ids = pl.Series([one for basket in texts for one in basket], dtype=pl.String)
    rows = lookup.items(ids, "in the basket went unused")
    owners = torch.repeat_interleave(torch.tensor(list(map(len, texts))))
    is_trained, is_new = _is_trained(rows, query.graph), (rows >= 0) & lookup.catalog.is_new[rows]
    lookup.note(ids, (rows >= 0) & ~is_trained & ~is_new, "untrained item", "in the basket went unused")
    items = rows.where(is_trained, -1)[:, None]
    if is_new.any():  # the nearest items by features stand in for one without training edges
        extra = query.constraints.extra_items
        within = Constraints(allowed=F.pad(query.graph.item_degrees > 0, (0, extra)), extra_items=extra)
        stand_ins, _ = similar_items(lookup.catalog.ranker, query.graph, rows[is_new], _STAND_INS, within)
        items = F.pad(items, (0, stand_ins.shape[1] - 1), value=-1).index_put_((is_new,), stand_ins)

    def of_users(listed: Tensor) -> Histories:
        lines, places = (listed >= 0).nonzero().T
        own = Histories.of_events(len(baskets), owners[lines], listed[lines, places])
        return own if len(baskets) == len(query) else own[owners.new_zeros(len(query))]

    query = replace(query, constraints=query.constraints.hiding(of_users(rows[:, None])))
    return with_baskets(query, of_users(items)) if (items >= 0).any() else query


def _is_trained(rows: Tensor, graph: Graph) -> Tensor:
    return (rows >= 0) & (rows < graph.num_items) & (graph.item_degrees[rows.clamp(max=graph.num_items - 1)] > 0)


def _at_time(query: Query, time: int, last: int | None) -> Query:
    """Move a query to this time, which must not be before the run's `last` event, and leave out later events."""
    if last is None:
        raise LightrecError("as_of needs a run whose log had times.")
    if time < last:
        raise LightrecError(
            f"as_of is before the run's last event, at {spelt_moment(last)}, so the model knows what came after it. "
            "For lists as of then, fit on the log up to then."
        )

    def is_before(events: Histories) -> Tensor:
        return torch.ones_like(events.items, dtype=torch.bool) if events.times is None else events.times <= time

    return replace(query.keeping(is_before), time=time)


def _with_dropped_hidden(query: Query, ids: pl.Series, dataset: Dataset) -> Query:
    """Hide the items of the users whom the filters dropped, who have no row."""
    if dataset.dropped is None or (query.users >= 0).all():
        return query
    users, histories = dataset.dropped
    return replace(query, constraints=query.constraints.hiding(histories[users.rows(ids)].to(query.users.device)))


def _with_pairs_hidden(query: Query, ids: pl.Series, pairs: pl.DataFrame, lookup: Lookup) -> Query:
    lookup.check_pairs(pairs, ids)
    users = Ids(ids).rows(pairs["user"])
    items = lookup.items(pairs["item"].filter((users >= 0).numpy()), "among the pairs to exclude went unused")
    barred = Histories.of_events(len(ids), users[users >= 0][items >= 0], items[items >= 0])
    return replace(query, constraints=query.constraints.hiding(barred))


def _with_attributes(query: Query, ids: pl.Series, table: Attributes) -> Query:
    """Give the users who are in a table its features, in place of any that the query has."""
    if query.attributes is None:
        return query
    places, device = table.users.rows(ids), query.users.device
    both = query.attributes.above(table.features.take_rows(places).to(device))
    return replace(query, attributes=both.take_rows((torch.arange(len(ids)) + len(ids) * (places >= 0)).to(device)))
