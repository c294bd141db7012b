"""Giving each event the label of its part, a block of users at a time so that a large log needs little memory."""

import logging
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

import polars as pl

from lightrec.data.events import LABELS, PARTS, Part
from lightrec.data.filters import Filters
from lightrec.data.io.events import PAIR, Frames, count_pairs, merge_repeats
from lightrec.data.splits import Splitting
from lightrec.errors import counted, require, warn
from lightrec.support.limits import require_memory
from lightrec.support.progress import counted_off

log = logging.getLogger(__name__)

EVENTS_PER_BLOCK = 2**21
_NO_EDGES = "The filters leave no edges. Lower min_weight, min_user_edges or min_item_edges."
_BYTES_PER_EVENT = 200  # of a block, while it is split


@dataclass
class _Tally:
    """What all blocks have had: each part's edges and users, and the edges that were left out."""

    edges: Counter[Part] = field(default_factory=Counter)
    users: Counter[Part] = field(default_factory=Counter)
    repeated: Counter[Part] = field(default_factory=Counter)
    dropped: int = 0


def labelled(
    given: Frames, filters: Filters, splitting: Splitting, repeats: bool
) -> tuple[pl.DataFrame, dict[str, pl.Series]]:
    """Return all events with their `label`, and by role, the codes of the ids that the filters have left."""
    # A date cuts the events themselves, before anything is summed or counted, so that no later event bears on training.
    sources = splitting.by_date(given) if splitting.cuts_events else given
    size, tally, events, known = sum(map(len, given.values())), _Tally(), [], []
    count = -(-size // EVENTS_PER_BLOCK)
    if max(filters.min_user_edges, filters.min_item_edges) > 1 or splitting.split == "new_items":  # which tie users
        remedy = "Filter the log beforehand, in place of min_user_edges and min_item_edges, and split it by time."
        require_memory(_BYTES_PER_EVENT * size, f"Filtering and splitting {size:,} events at once", remedy)
        count = 1
    for own, cut in counted_off(_blocks([given, sources], count), count, lambda block: 1):
        edges, core = _filtered(cut, filters, own["train"] if splitting.cuts_events else None, tally)
        require(count > 1 or len(edges["train"]), _NO_EDGES)
        if not repeats:
            edges = _without_overlap(edges, tally)
            edges = edges if splitting.cuts_events else splitting.apply(edges)
        elif not splitting.cuts_events:
            cut, edges = _split_events(own, edges, splitting)
        tally.edges.update({part: len(pairs) for part, pairs in edges.items()})
        tally.users.update({part: pairs["user"].n_unique() for part, pairs in edges.items()})
        known.append({role: pl.concat([of[role].unique() for of in (core, *edges.values())]).unique() for role in PAIR})
        events.append(_with_labels(cut, edges, own))
    require(tally.edges["train"], _NO_EDGES)
    _tell(tally, given)
    splitting.describe(tally.users if splitting.split == "sessions" else tally.edges, given)
    return pl.concat(events), {role: pl.concat([of[role] for of in known]).unique() for role in PAIR}


def _blocks(parts: list[Frames], count: int) -> Iterator[list[Frames]]:
    """Yield the same frames so many times, each with the events of other users."""
    for block in range(count):
        is_own = pl.col("user") % count == block
        yield parts if count == 1 else [{part: rows.filter(is_own) for part, rows in of.items()} for of in parts]


def _tell(tally: _Tally, given: Frames) -> None:
    if tally.dropped:
        log.info("The filters dropped %s.", counted(tally.dropped, "edge"))
    for part, count in (+tally.repeated).items():
        (warn if part in given else log.info)(
            f"{counted(count, f'{part} edge')} left out, being in an earlier part too."
        )


def _filtered(
    sources: Frames, filters: Filters, whole_log: pl.DataFrame | None, tally: _Tally
) -> tuple[Frames, pl.DataFrame]:
    """Return each source's edges and the log's k-core. Held-out parts lose the ids that the log lost.

    Args:
        whole_log: The events that the sources were cut from, if the first source is not itself the log.
    """
    merged = {part: merge_repeats(events) for part, events in sources.items()}
    edges = {part: filters.by_weight(pairs) for part, pairs in merged.items()}
    if whole_log is not None and filters == Filters(None, 1, 1):
        return edges, whole_log
    before = edges["train"] if whole_log is None else filters.by_weight(merge_repeats(whole_log))
    train = filters.k_core(edges["train"])
    core = train if whole_log is None else filters.k_core(before)
    if len(core) < len(before):
        for role in PAIR:
            lost = _without(before.select(role), [core, train], role)
            edges = {part: _without(pairs, [lost], role) for part, pairs in edges.items()}
    edges["train"] = train
    tally.dropped += sum(len(merged[part]) - len(edges[part]) for part in edges)
    return edges, core


def _split_events(given: Frames, edges: Frames, splitting: Splitting) -> tuple[Frames, Frames]:
    """Split each user's events, not whole pairs, and return each part's events and edges."""
    events = given["train"]
    cut = splitting.apply({**given, "train": events.join(edges["train"], on=PAIR, how="semi", maintain_order="left")})
    own_edges = {part: merge_repeats(cut[part]) for part in PARTS if part == "train" or part not in given}
    return {**cut, "train": pl.concat([cut["train"], _without(events, [edges["train"]], PAIR)])}, edges | own_edges


def _without_overlap(edges: Frames, tally: _Tally) -> Frames:
    """Keep a pair only in the earliest part that has it, since later it would be hidden and never a hit."""
    parts: Frames = {}
    for part in (part for part in PARTS if part in edges):
        parts[part] = _without(edges[part], parts.values(), PAIR)
        tally.repeated[part] += len(edges[part]) - len(parts[part])
    return parts


def _with_labels(sources: Frames, edges: Frames, given: Frames) -> pl.DataFrame:
    """Return all events, each with the `label` of the edge that it makes, and with the log's columns."""
    log_events, labelled = sources["train"], []
    for source, events in sources.items():
        made = [part for part in edges if (part if part in sources else "train") == source]
        labels = pl.concat([edges[part].select(*PAIR, label=pl.lit(LABELS.index(part), pl.UInt8)) for part in made])
        if source not in given:  # a repeat of an earlier edge stays in its own period
            earlier = pl.concat([edges[part].select(PAIR) for part in PARTS[: PARTS.index(source) + 1]]).unique()
            labels = earlier.with_columns(label=pl.lit(LABELS.index(source), pl.UInt8))
        is_log = not (source == "test" and source in given)
        unlisted = LABELS.index("filtered")
        if source == "train" and len(labels) == count_pairs(events):  # so only the few held-out edges need finding
            labels, unlisted = labels.filter(pl.col("label") != LABELS.index("train")), LABELS.index("train")
        events = events.join(labels, on=PAIR, how="left" if is_log else "inner", maintain_order="left")
        if "time" in log_events and "time" not in events:  # a given part comes after the log
            events = events.with_columns(time=pl.lit(log_events["time"].max(), pl.Int64))
        labelled.append(events.select(*log_events.columns, pl.col("label").fill_null(unlisted)))
    return pl.concat(labelled)


def _without(rows: pl.DataFrame, others: Iterable[pl.DataFrame], on: str | list[str]) -> pl.DataFrame:
    for other in others:
        rows = rows.join(other, on=on, how="anti", maintain_order="left")
    return rows
