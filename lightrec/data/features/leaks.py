"""Finding the columns of an item table that were computed from the whole log, held-out events and all."""

import math

import polars as pl

from lightrec.data.events import HELD_OUT, Events
from lightrec.data.features.kinds import spelling_of
from lightrec.data.ids import Ids
from lightrec.data.io.lookups import ID
from lightrec.data.io.types import DATES, typed

# Rank correlations. Units sold and revenue are far above the first, and prices far below it.
_AS_COUNTS, _AS_TIMES = 0.7, 0.9
_STANDARD_ERRORS = 4  # beyond which a correlation is no chance


def leaking(table: pl.DataFrame, items: Ids, events: Events) -> list[str]:
    """Name the columns that put the log's items in the order of their numbers of events, or of their last event."""
    is_held_out, histories = events.are(*HELD_OUT), events.histories
    if not is_held_out.any():
        return []
    times = None if histories.times is None else histories.times.numpy()
    log = pl.DataFrame({"row": histories.items.numpy(), "held_out": is_held_out.numpy()}).with_columns(
        time=pl.lit(None, pl.Int64) if times is None else times
    )
    facts = log.group_by("row").agg(pl.len(), pl.sum("held_out"), first=pl.min("time"), last=pl.max("time"))
    facts = pl.DataFrame({"row": items.rows(table[ID]).numpy()}).join(facts, "row", "left", maintain_order="left")

    def leaks(cells: pl.Series) -> bool:
        if cells.dtype.is_nested() or cells.dtype in (pl.Binary, pl.Object) or not (spelling := spelling_of(cells)):
            return False
        numbers = typed(cells, "number", spelling)
        count, held_out, first, last = (_agreement(numbers, facts[of]) for of in ("len", "held_out", "first", "last"))
        # A launch date is known beforehand. It follows the first event more closely than the last.
        return last > max(_AS_TIMES, first) or (spelling not in DATES and max(count, held_out) > _AS_COUNTS)

    return [cells.name for cells in table.drop(ID) if cells.count() and leaks(cells)]


def _agreement(one: pl.Series, other: pl.Series) -> float:
    """Return the size of the rank correlation, or 0 if chance could explain it."""
    pairs = pl.DataFrame({"one": one, "other": other}).drop_nulls()
    size = abs(pairs.select(pl.corr("one", "other", method="spearman")).item() or 0)
    return size if size * math.sqrt(len(pairs)) > _STANDARD_ERRORS else 0
