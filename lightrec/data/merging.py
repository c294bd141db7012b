"""Adding later rows to a data set, so that it becomes that of a fit on both."""

import logging
from dataclasses import replace
from typing import NamedTuple

import polars as pl
import torch
from torch import Tensor

from lightrec.data.amounts import without_later_partial_returns
from lightrec.data.dataset import Dataset
from lightrec.data.events import Events
from lightrec.data.filters import Filters
from lightrec.data.funnel import UNTYPED
from lightrec.data.histories import Histories
from lightrec.data.ids import Ids
from lightrec.data.io.exports import with_copies
from lightrec.data.io.orders import LONGEST_ORDER, at_first_times
from lightrec.data.io.roles import PAIR
from lightrec.data.io.strays import are_stray
from lightrec.data.types import EventTypes, step_of
from lightrec.errors import counted, require, warn
from lightrec.ops.membership import EntrySet

log = logging.getLogger(__name__)

# An event's `kind` is one of these. Its `type` is null if it is a negative one of a type that the log never had.
_TARGET, _AUXILIARY, _REJECTION, _WITHDRAWAL, _SHOWN = range(5)
_EVENTS = pl.Schema(
    dict.fromkeys(PAIR, pl.String) | {"time": pl.Int64, "weight": pl.Float64, "type": pl.UInt8, "kind": pl.UInt8}
)
_IS_TARGET, _IS_NEW = pl.col("kind") == _TARGET, pl.col("is_new")


class Merged(NamedTuple):
    """A data set of which all is training events, and the number of events that it gained."""

    dataset: Dataset
    added: int


def merged(dataset: Dataset, rows: pl.DataFrame, filters: Filters) -> Merged:
    """Add the rows of `read_export` that the log lacks. Known ids keep their rows, and a given test file is dropped."""
    stores = [dataset.events.select(*dataset.parts_of_log, "filtered")]
    stores += [dataset.others.histories] if dataset.others else []
    old = pl.concat([_frame(of, dataset) for of in stores]).with_columns(is_new=False)
    rows = without_later_partial_returns(_timed(rows, old), dataset.amounts, dataset.users, dataset.items)
    new = _besides(_typed(rows, dataset), old, [*PAIR, "time", "weight", "type"]).with_columns(is_new=True)
    events = _without_undone(pl.concat([old, new]))
    if (min_weight := dataset.layout.get("min_weight")) is None and (new["weight"] < 0).any():
        min_weight = 0.0
    ids = _admitted(events.filter(_IS_NEW), dataset, replace(filters, min_weight=min_weight))
    users, items = dataset.users.followed_by(ids["user"]), dataset.items.followed_by(ids["item"])
    typed = events.filter(~_IS_TARGET, pl.col("type").is_not_null())
    grown = replace(
        dataset,
        users=users,
        items=items,
        events=_numbered(events.filter(_IS_TARGET), users, items, stores[0]),
        others=dataset.others and _numbered(typed, users, items, dataset.others.histories),
        features={role: of.with_logged(ids[role]) for role, of in dataset.features.items()},
        layout=dataset.layout | {"min_weight": min_weight},
        test_is_given=False,
        amounts=None,
    )
    added = events.filter(_IS_NEW).select(PAIR)
    return Merged(_with_hidden(grown.whole(), events), int((_rows(added, users, items) >= 0).all(0).sum()))


def _frame(histories: Histories, dataset: Dataset) -> pl.DataFrame:
    """Return events under the names of `_EVENTS`, with null for what they lack."""
    ids = {"user": dataset.users.at(histories.users), "item": dataset.items.at(histories.items)}
    columns = {"time": histories.times, "weight": histories.weights, "type": histories.types}
    events = pl.DataFrame(ids).with_columns(
        **{name: None if of is None else of.numpy() for name, of in columns.items()}
    )
    kinds = {place: _kind(name, dataset.types) for place, name in enumerate(dataset.types)}
    kind = pl.col("type").cast(pl.UInt8).replace_strict(kinds, default=_TARGET, return_dtype=pl.UInt8)
    return events.with_columns(kind=kind).cast(_EVENTS)


def _timed(rows: pl.DataFrame, old: pl.DataFrame) -> pl.DataFrame:
    """Give the rows of an order one time, and those without a real time the oldest, as a fit does."""
    if not (logged := old["time"]).count() or rows.is_empty():
        return rows.with_columns(time=pl.lit(None, pl.Int64))
    is_stray = are_stray(pl.concat([rows["time"], logged]))[: len(rows)].fill_null(True)
    if count := int(is_stray.sum()):
        log.info("Since the fit, %s had no real time. Such rows count as the oldest.", counted(count, "row"))
    rows = rows.with_columns(time=pl.when(is_stray).then(logged.min()).otherwise("time"))
    timed = at_first_times(rows)
    return (timed if timed["time"].equals(rows["time"]) else _with_cut_orders(timed, old)).drop("order")


def _with_cut_orders(rows: pl.DataFrame, old: pl.DataFrame) -> pl.DataFrame:
    """Give an order whose first rows the export lacks the time that it has in the log, so that they match."""
    time, keys = pl.col("time"), ["user", "order", "time"]
    firsts = rows.filter(pl.col("order").is_not_null(), time == time.min().over("user"))
    begun = firsts.join(old.select(*PAIR, start="time"), PAIR)
    starts = begun.filter((time - pl.col("start")).is_between(0, LONGEST_ORDER)).group_by(keys).agg(pl.max("start"))
    rows = rows.join(starts, keys, "left", maintain_order="left")
    return rows.with_columns(time=pl.coalesce("start", "time")).drop("start")


def _typed(rows: pl.DataFrame, dataset: Dataset) -> pl.DataFrame:
    """Turn rows into `_EVENTS` by the run's types, and leave out those of an ignored or unknown type."""
    types, places, unknown = dataset.types, [], set()
    is_untyped = not types or UNTYPED in types
    for name, sign in rows.select("type", "sign").unique(maintain_order=True).rows():
        require(
            name or is_untyped or dataset.layout["type_column"] is not None,
            "The run's log had a file for each type. Give new events likewise, as in '{view: a.csv, purchase: b.csv}', "
            "or with a column event_type.",
        )
        is_plain = is_untyped and step_of(name or "") in ("purchase", None)
        own = UNTYPED if is_plain else _alike(name or "(empty)", types)
        own = _alike(sign, types) if sign and _kind(own, types) == _TARGET else own
        if (kind := _kind(own, types)) is not None:
            places.append((name, sign, types.index(own) if own in types else None, kind))
        elif own not in types:
            unknown.add(own)
    if unknown:
        warn(f"Left out, since the run knows no such type of event: {', '.join(sorted(unknown))[:200]}.")
    schema = {"type": pl.String, "sign": pl.String, "place": pl.UInt8, "kind": pl.UInt8}
    rows = rows.join(
        pl.DataFrame(places, schema, orient="row"), ["type", "sign"], nulls_equal=True, maintain_order="left"
    )
    return rows.with_columns(type="place", weight=pl.when(_IS_TARGET).then("weight")).select(_EVENTS.names())


def _alike(name: str, types: EventTypes) -> str:
    """Return a type's name if the run has it, or else that of the run's type of the same step of the funnel."""
    return name if name in types else next((of for of in types if step_of(of) == (step_of(name) or "")), name)


def _kind(name: str, types: EventTypes) -> int | None:
    """Return the kind of a type's events, or None if they are to be left out."""
    step, role = step_of(name), types.roles.get(name)
    if role == "negative" or (role is None and step in ("withdrawn", "rejected")):
        return {"withdrawn": _WITHDRAWAL, "shown": _SHOWN}.get(step or "", _REJECTION)
    return _TARGET if role == "target" or name == UNTYPED else _AUXILIARY if role == "auxiliary" else None


def _besides(new: pl.DataFrame, old: pl.DataFrame, keys: list[str]) -> pl.DataFrame:
    """Return the new events that are not old ones. Each old event accounts for one that is like it."""
    old = with_copies(old.join(new, PAIR, "semi"), *keys, "kind")
    on = [*keys, "kind", "copy"]
    return with_copies(new, *keys, "kind").join(old, on, "anti", nulls_equal=True, maintain_order="left").drop("copy")


def _without_undone(events: pl.DataFrame) -> pl.DataFrame:
    """Drop each target event that a rejection follows, or without times, each of a rejected item.

    Between two old events, the fit has decided. What it dropped looks new in an export, and is dropped again here.
    """
    events, is_rejection = events.with_row_index(), pl.col("kind") == _REJECTION
    pairs = events.join(events.filter(_IS_NEW), PAIR, "semi").filter(_IS_TARGET | is_rejection)
    is_undone = (is_rejection & _IS_NEW).any().over(PAIR) | (is_rejection.any().over(PAIR) & _IS_NEW)
    if events["time"].count():
        pairs = pairs.sort("time", "kind", "index")
        is_undone = is_rejection.shift(-1).over(PAIR) & (_IS_NEW | _IS_NEW.shift(-1).over(PAIR))
    return events.filter(~pl.col("index").is_in(pairs.filter(_IS_TARGET & is_undone)["index"].implode())).drop("index")


def _admitted(new: pl.DataFrame, dataset: Dataset, filters: Filters) -> dict[str, Ids]:
    """Return the new users and items that pass the filters. Those that the log has stay in any case."""
    known = {"user": dataset.users, "item": dataset.items}
    least = {"user": filters.min_user_edges, "item": filters.min_item_edges}
    edges = new.filter(_IS_TARGET).group_by(PAIR).agg(pl.sum("weight"))
    edges = filters.by_weight(edges)
    enough = [pl.col(role).is_in(known[role].to_list()) | (pl.len().over(role) >= least[role]) for role in PAIR]
    while len(kept := edges.filter(enough)) < len(edges):
        edges = kept
    logged = {role: pl.concat([edges[role], new.filter(~_IS_TARGET & (least[role] <= 1))[role]]) for role in PAIR}
    return {role: Ids.of(ids.filter((known[role].rows(ids) < 0).numpy())) for role, ids in logged.items()}


def _rows(events: pl.DataFrame, users: Ids, items: Ids) -> Tensor:
    return torch.stack([users.rows(events["user"]), items.rows(events["item"])])


def _numbered(events: pl.DataFrame, users: Ids, items: Ids, like: Histories) -> Events:
    """Return the events of known users and items, with the columns of `like`, all labelled for training."""
    had = {"time": like.times, "weight": like.weights, "type": like.types}
    columns = (None if of is None else events[name].to_torch() for name, of in had.items())
    return Events.of_known(len(users), _rows(events, users, items), *columns)


def _turned_down(events: pl.DataFrame, repeats: bool) -> pl.DataFrame:
    """Return the pairs that a negative event of a type that the log lacked has taken back, as of the latest event."""
    kind, is_untyped = pl.col("kind"), pl.col("type").is_null() & ~_IS_TARGET
    events = events.join(events.filter(is_untyped), PAIR, "semi").sort("time", "kind")
    is_had = _IS_TARGET.any().over(PAIR) & (not repeats)  # and so hidden already
    rejected = events.filter(kind.is_in([_TARGET, _REJECTION])).unique(PAIR, keep="last", maintain_order=True)
    withdrawn = events.filter(kind != _SHOWN, ~is_had).unique(PAIR, keep="last", maintain_order=True)
    return pl.concat([rejected, withdrawn]).filter(is_untyped).select(PAIR)


def _with_hidden(dataset: Dataset, events: pl.DataFrame) -> Dataset:
    """Hide what was turned down and what the filters' dropped users have had, where no stored event would say so."""
    had = events.filter(_IS_NEW, pl.col("kind").is_in([_TARGET, _REJECTION])).select(PAIR)
    hidden = [_turned_down(events, dataset.repeats), had.filter((dataset.users.rows(had["user"]) < 0).numpy())]
    if dataset.dropped is not None:
        names, own = dataset.dropped
        hidden.append(pl.DataFrame({"user": names.at(own.users), "item": dataset.items.at(own.items)}))
    pairs = pl.concat(hidden)
    users, items = rows = _rows(pairs, dataset.users, dataset.items)
    is_known, is_dropped = (rows >= 0).all(0), (users < 0) & (items >= 0)
    turned_down = EntrySet(rows[:, is_known & (torch.arange(len(pairs)) < len(hidden[0]))])
    stored = dataset.events.relabelled(turned_down.contains(*dataset.events.pairs()), "filtered")
    names = Ids.of(owners := pairs["user"].filter(is_dropped.numpy()))
    dropped = (names, Histories.of_events(len(names), names.rows(owners), items[is_dropped])) if len(names) else None
    return replace(dataset, events=stored.with_filtered(rows[:, is_known]), dropped=dropped)
