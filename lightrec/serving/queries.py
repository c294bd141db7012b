"""From a request to its query and constraints: what the run knows of its users, and what the request adds."""

from dataclasses import replace

import polars as pl
import torch
import torch.nn.functional as F
from torch import Tensor

from lightrec.data.dataset import Dataset
from lightrec.data.histories import Histories
from lightrec.data.ids import Ids
from lightrec.data.io.types import spelt_moment
from lightrec.errors import LightrecError
from lightrec.ranking import Constraints, Query
from lightrec.ranking.baskets import with_baskets
from lightrec.ranking.lists import similar_items
from lightrec.serving.history import with_history
from lightrec.serving.inputs import Attributes
from lightrec.serving.lookup import IdValues, Lookup, distinct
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
    query = _with_dropped_hidden(everyone[rows.to(everyone.users.device)], ids, dataset)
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
    return ids, query if request.basket is None else _with_basket(query, request.basket, lookup)


def _with_basket(query: Query, basket: IdValues, lookup: Lookup) -> Query:
    """Give each user this basket. In it, the nearest items by features stand in for one without training edges."""
    catalog, graph = lookup.catalog, query.graph
    ids = distinct(basket, catalog.items, "item")
    rows = lookup.items(ids, "in the basket went unused")
    is_trained = F.pad(graph.item_degrees > 0, (0, query.constraints.extra_items))
    lookup.note(ids, (rows >= 0) & ~(is_trained | catalog.is_new)[rows], "untrained item", "in the basket went unused")
    rows = rows[rows >= 0]
    items = rows[is_trained[rows]]
    if len(new := rows[catalog.is_new[rows]]):
        within = Constraints(allowed=is_trained, extra_items=query.constraints.extra_items)
        items = torch.cat([items, similar_items(catalog.ranker, graph, new, _STAND_INS, within)[0].flatten()])
    if not len(items := items[items >= 0].unique()):
        return query
    return with_baskets(query, Histories(len(items) * torch.arange(len(query) + 1), items.repeat(len(query))))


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
