"""Learning from a table of items or of users how to vectorise it, and saying how."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import polars as pl
from torch import Tensor

from lightrec.data.events import Events
from lightrec.data.features import kinds
from lightrec.data.features.leaks import leaking
from lightrec.data.features.side import Features
from lightrec.data.features.vectorizer import Column, blocks_of, side_by_side
from lightrec.data.ids import Ids
from lightrec.data.io.lookups import ID, Role, one_row_each, read_lookup
from lightrec.data.io.roles import USUAL_NAMES, column_named, place_of
from lightrec.errors import counted, require, warn

log = logging.getLogger(__name__)

_USELESS = "empty, constant, or an id or a link"


@dataclass(frozen=True)
class FeatureTable:
    """A table of users or items, and the settings for learning from it.

    Attributes:
        source: A path or a frame.
        names: The columns to learn from, or None for all that are usable.
        text_model: A sentence model for its text, in place of TF-IDF.
    """

    role: Role
    source: Any
    names: Sequence[str] | None
    text_model: str | None

    def features(
        self, ids: Ids, all_logged: Ids, is_trained: Tensor, is_rare: Tensor, layout: dict[str, Any], events: Events
    ) -> Features | None:
        """Fit the features on the rows of the trained `ids`. Return None if no column is usable."""
        rows = read_lookup(self.source, self.role, ids, layout)
        label = f"The {self.role} table"
        table = one_row_each(self._candidates(rows, layout))
        places = Ids(table[ID]).rows(ids)
        require(
            (places[is_trained] >= 0).any(),
            f"{label} has none of the log's {self.role}s. Its ids, from {rows.columns[1]!r}, look like "
            f"{table[ID].head(1).to_list()}, and the log's like {ids.to_list()[:1]}.",
        )
        if self.role == "item" and (leaks := leaking(table, ids, events)):
            cause = f"{label} seems to have {', '.join(leaks)} from the whole log, which gives away held-out events."
            if self.names:
                warn(f"{cause} Unless it was known before them, take it out of data.item_features.")
            else:
                log.info("%s Left out, unless data.item_features names it.", cause)
                if (table := table.drop(leaks)).width == 1:
                    return None
        training = table[places[is_trained & (places >= 0)].numpy()].drop(ID)
        fitted = {
            cells.name: Column.fitted(cells, kind, self.text_model) if (kind := kinds.recognised(cells)) else None
            for cells in training
        }
        columns = [column for column in fitted.values() if column]
        left_out = [name for name, column in fitted.items() if not column]
        require(
            not (self.names and left_out), f"{label}: {', '.join(left_out)} cannot be learnt from, being {_USELESS}."
        )
        if not columns:
            warn(f"{label} has no column to learn from: each is {_USELESS}.")
            return None
        blocks = blocks_of(columns, table)
        matrix = side_by_side(blocks)
        is_outside, was_logged = ids.rows(table[ID]) < 0, all_logged.rows(table[ID]) >= 0
        extra = (is_outside & ~was_logged & (matrix.row_lengths() > 0)).nonzero()[:, 0]
        filtered = Ids(table[ID].filter((is_outside & was_logged).numpy()))
        notes = _counts(
            (len(rows) - len(table), "further row", " of an id merged, keeping the commonest values"),
            (int((places < 0).sum()), self.role, " of the log not in it"),
            (int((is_outside & ~was_logged).sum()), self.role, " in it alone"),
        )
        log.info("%s: %s, with ids from %r%s.", label, counted(len(table), self.role), rows.columns[1], notes)
        for column, block in zip(columns, blocks, strict=True):
            log.info("  %s", _account(column, table[column.name], block))
        if left_out:
            log.info("  Left out, being %s: %s.", _USELESS, ", ".join(left_out))
        return Features(
            columns, matrix.take_rows(places), Ids(table[ID][extra.numpy()]), matrix.take_rows(extra), is_rare, filtered
        )

    def _candidates(self, rows: pl.DataFrame, layout: dict[str, Any]) -> pl.DataFrame:
        """Return the ids and the columns to learn from: those named, or else all but those of a log's events."""
        table = kinds.with_vectors_joined(rows.drop(pl.selectors.by_index(1)))
        header = table.columns[1:]
        if self.names is not None:
            chosen = [column_named(name, header, f"The {self.role} table") for name in self.names]
            return table.select(pl.selectors.by_name(ID, *chosen))
        other = "user" if self.role == "item" else "item"
        has_both_ids = place_of([str(layout.get(f"{other}_column")), USUAL_NAMES[other][0]], header) is not None
        if not has_both_ids or rows[ID].is_unique().all():
            return table
        # Such as the quantity or the invoice. What is an item's own is mostly the same in each of its rows.
        repeated = table.filter(table[ID].is_duplicated())
        commonest = repeated.select(ID).join(one_row_each(repeated), ID, "left", maintain_order="left")
        own = [name for name in header if (repeated[name].eq_missing(commonest[name])).sum() >= 0.9 * len(repeated)]
        changing = ", ".join(name for name in header if name not in own)
        log.info("The %s table is a log. Left out, as they change from event to event: %s.", self.role, changing)
        return table.select(pl.selectors.by_name(ID, *own))


def _account(column: Column, cells: pl.Series, block: Any) -> str:
    """Describe how a column was read."""
    size = {"category": "value", "tags": "tag", "text": "word", "number": "bin", "vector": "number"}[column.kind]
    unused = int((block.getnnz(axis=1) == 0).sum()) - cells.null_count()
    cause = (
        f" with no such {column.kind}" if column.kind in ("number", "vector") else " with only rare or unseen values"
    )
    notes = _counts((cells.null_count(), "empty cell", ""), (unused, "cell", cause))
    return f"{column.name}: {column.kind}, {column.model or counted(column.width, size)}{notes}."


def _counts(*notes: tuple[int, str, str]) -> str:
    """Join the notes whose count is above 0. Each is a count, its noun, and what is said of those."""
    return "".join(f"; {counted(count, noun)}{said}" for count, noun, said in notes if count)
