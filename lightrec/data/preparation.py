"""From each file's events to a `Dataset`: filtered, split and numbered."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl
import torch
from torch import Tensor

from lightrec.data.amounts import amounts_split_off, numbered_amounts
from lightrec.data.choices import by_sessions, chosen_split, comes_back
from lightrec.data.dataset import Dataset
from lightrec.data.events import HELD_OUT, Events
from lightrec.data.features.fitting import FeatureTable
from lightrec.data.features.side import Features
from lightrec.data.filters import Filters
from lightrec.data.funnel import UNTYPED, Funnel
from lightrec.data.histories import Histories
from lightrec.data.ids import Ids
from lightrec.data.io.events import PAIR, Frames
from lightrec.data.io.roles import are_sessions
from lightrec.data.labelling import EVENTS_PER_BLOCK, labelled
from lightrec.data.other_events import cut_by_user, others_split_off
from lightrec.data.splits import Splitting
from lightrec.data.types import EventTypes
from lightrec.errors import counted, require
from lightrec.support.progress import tracked

log = logging.getLogger(__name__)

_EVENTS_TO_JUDGE = 2**22


def prepare(
    given: Frames,
    layout: dict[str, Any],
    filters: Filters,
    splitting: Splitting,
    repeats: bool | None,
    half_life: float | None,
    tables: Sequence[FeatureTable],
    funnel: Funnel,
) -> Dataset:
    """Filter, split and number the log in `given`, with any held-out files. It is emptied, to spare memory.

    Args:
        repeats: Whether having an item again counts, or None to tell that from the log.
    """
    amounts = amounts_split_off(given)
    types = funnel.apply(given)
    names = {role: _code(given, role) for role in PAIR}
    splitting = _settled(splitting, given, types, are_sessions(layout)).in_its_fold(given)
    starts = {part: start for part, (start, _) in (splitting.moments or {}).items()}
    others = others_split_off(given, types, starts) if types else None
    repeats = comes_back(_of_some_users(given["train"])) if repeats is None else repeats
    splitting = splitting.with_listed_items(Ids(names["item"]), layout)
    filters = filters.without_dislikes(given["train"])
    events, known = labelled(given, filters, splitting, repeats)
    for role, least in zip(PAIR, (filters.min_user_edges, filters.min_item_edges), strict=True):
        if others is not None and least <= 1:  # someone who has only viewed things gets a list too
            known[role] = pl.concat([known[role], others[role].unique()])
    ids = {role: Ids.of(names[role].gather(known[role])) for role in PAIR}
    test_is_given = "test" in given
    if others is not None and "time" in others and not splitting.cuts_events:
        others = cut_by_user(others, events, [part for part in HELD_OUT if part not in given])
    given.clear()
    rows = {role: ids[role].rows(names[role]) for role in PAIR}
    barred = events
    if others is not None:
        turned_down = others.filter(pl.col("type").is_in([types.index(name) for name in types.rejections]))
        barred = pl.concat([events, turned_down], how="diagonal_relaxed")
    numbered, dropped = _numbered(events, rows, len(ids["user"])), _dropped(barred, rows, names["user"])
    del events, barred
    has_times = numbered.histories.times is not None
    require(has_times or half_life is None, "data.half_life needs times. Name them with --data.time_column.")
    layout = {**layout, "min_weight": filters.min_weight, "split": splitting.method(has_times)}
    layout["scores_new_users"] = splitting.scores_new_users
    if layout["type_column"] and (not types or UNTYPED in types):  # its values were no types, or all the same
        layout["type_column"] = False
    users, items = (ids[role] for role in PAIR)
    dataset = Dataset(
        users, items, numbered, test_is_given, layout, repeats=repeats, half_life=half_life, dropped=dropped
    )
    if others is not None:
        dataset = replace(dataset, types=types, others=_numbered(others, rows, len(users)))
    if amounts is not None:
        dataset = replace(dataset, amounts=numbered_amounts(amounts, users, items))
    _describe(dataset)
    return _with_features(dataset, tables, names, splitting) if tables else dataset


def _settled(splitting: Splitting, given: Frames, types: EventTypes, has_no_users: bool) -> Splitting:
    """Choose the split if it was left open, and fix its moments while `given` has the events of all types."""
    events = _of_some_users(given["train"])
    if splitting.split == "sessions" or (has_no_users and splitting.split in ("auto", "date")):
        return by_sessions(splitting, given)
    if splitting.split == "auto" and given.keys() & HELD_OUT:  # the user's own split is by user, or not known
        return replace(splitting, split=None)
    if splitting.split == "auto":
        targets = events.filter(pl.col("type").is_in(list(map(types.index, types.targets)))) if types else events
        firsts = events.group_by("user").agg(pl.min("time")) if "time" in events else events.clear()
        return chosen_split(splitting, targets, bool(types.auxiliary), firsts)
    return splitting.with_moments(given)


def _with_features(
    dataset: Dataset, tables: Sequence[FeatureTable], names: dict[str, pl.Series], splitting: Splitting
) -> Dataset:
    """Return the data set with these tables' features. `names` has the log's ids, also those that a filter dropped."""
    graph, features = dataset.graph, dict[str, Features]()
    for table in tables:
        ids, degrees = (graph.items, graph.item_degrees) if table.role == "item" else (graph.users, graph.user_degrees)
        is_rare = torch.zeros_like(degrees, dtype=torch.bool)
        if table.role == "item" and splitting.split not in ("date", "sessions", "new_items", "none"):
            is_rare[dataset.logged_histories.items] = True
        is_rare &= degrees == 0
        if found := table.features(ids, Ids(names[table.role]), degrees > 0, is_rare, dataset.layout, dataset.events):
            features[table.role] = found
    return replace(dataset, features=features)


def _dropped(events: pl.DataFrame, rows: dict[str, Tensor], names: pl.Series) -> tuple[Ids, Histories] | None:
    if rows["user"].min() >= 0:
        return None
    users, items = (events[role].cast(pl.Int64).to_torch() for role in PAIR)
    is_theirs = (rows["user"][users] < 0) & (rows["item"][items] >= 0)
    codes, owners = users[is_theirs].unique(return_inverse=True)
    return Ids(names.gather(codes.numpy())), Histories.of_events(len(codes), owners, rows["item"][items[is_theirs]])


def _code(given: Frames, role: str) -> pl.Series:
    """Turn each id into its place among the sorted ids, which are returned."""
    distinct = pl.concat([events[role].unique() for events in given.values()]).unique()
    distinct = distinct.gather(distinct.cast(pl.String).arg_sort())
    categories = distinct.to_physical().to_numpy()
    places = np.zeros(categories.max() + 1, np.uint32)
    places[categories] = np.arange(len(categories))
    for part, events in given.items():
        given[part] = events.with_columns(pl.Series(role, places[events[role].to_physical().to_numpy()]))
    return distinct.cast(pl.String)


def _numbered(events: pl.DataFrame, rows: dict[str, Tensor], num_users: int) -> Events:
    """Turn codes into rows. `rows` has the row of each code, or -1 for an id that the filters dropped."""
    count, blocks = -(-len(events) // EVENTS_PER_BLOCK) or 1, []
    owners = rows["user"].clamp(min=0).mul(count).floor_divide_(num_users).short().numpy()[events["user"].to_numpy()]
    for block in tracked(range(count)):
        own = events.filter(owners == block)
        users, items = (rows[role].int()[own[role].cast(pl.Int32).to_torch()] for role in PAIR)
        kept = slice(None) if (is_known := (users >= 0) & (items >= 0)).all() else is_known
        columns = (own[name].to_torch()[kept] if name in own else None for name in ("time", "weight", "type"))
        blocks.append(
            Events.of(num_users, users[kept], items[kept], own["label"].to_torch()[kept], *columns).to_state()
        )
    state = {"offsets": sum(block.pop("offsets") for block in blocks)}
    for name, column in list(blocks[0].items()):
        state[name] = None if column is None else torch.cat([block.pop(name) for block in blocks])
    return Events.from_state(state, copy=False)


def _of_some_users(events: pl.DataFrame) -> pl.DataFrame:
    """Return the events of as many users as are needed to tell what kind of log it is."""
    return events.filter(pl.col("user") % -(-len(events) // _EVENTS_TO_JUDGE) == 0) if len(events) else events


def _describe(dataset: Dataset) -> None:
    counts = dataset.counts()
    cold_users, cold_items = counts["users_without_training"], counts["items_without_training"]
    cold = f"; {counted(cold_users, 'user')} and {counted(cold_items, 'item')} have no training edges"
    users, items = counted(counts["users"], "user"), counted(counts["items"], "item")
    log.info("%s, %s%s.", users, items, cold * bool(cold_users + cold_items))
