"""The core of serving: values in, frames out. It reads no file, and the command, Python and HTTP all come here."""

from __future__ import annotations

import warnings
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import cached_property

import numpy as np
import polars as pl
import torch
import torch.nn.functional as F
from torch import Tensor

from lightrec.data.dataset import Dataset
from lightrec.data.ids import as_index
from lightrec.errors import LightrecWarning, require
from lightrec.parts import Parts
from lightrec.ranking import Query
from lightrec.ranking.lists import similar_items, top_items
from lightrec.serving.catalog import Catalog
from lightrec.serving.lookup import IdValues, Lookup
from lightrec.serving.queries import (
    Attributes,
    at_time,
    with_attributes,
    with_dropped_hidden,
    with_history,
    with_pairs_hidden,
)
from lightrec.serving.reasons import reasons
from lightrec.serving.rules import Rules

_ROWS_PER_FRAME = 2**18
_SOURCES = pl.Series("source", ["model", "history", "popular", "features", "new"])
_NO_RULES = Rules()


def _warn(note: str) -> None:
    warnings.warn(note, LightrecWarning, stacklevel=5)


class Predictor:
    """Turns requests in the log's own ids into queries, and their lists back into ids."""

    def __init__(self, catalog: Catalog, dataset: Dataset) -> None:
        self.catalog, self.dataset = catalog, dataset
        everyone = Query.of_dataset(dataset, None, with_attributes=bool(catalog.ranker.fallback.attribute_ridge))
        self.everyone = replace(everyone, extra_items=len(catalog.items) - len(dataset.items))
        self._item_ids, self._is_new = catalog.items.spell(catalog.items), catalog.is_new.numpy()
        users = dataset.features.get("user")
        self._attributes = users and Attributes(users.extra, users.of_extra)

    @classmethod
    def of(cls, parts: Parts, dataset: Dataset, catalog: pl.DataFrame | None = None) -> Predictor:
        return cls(Catalog.of(parts, dataset, catalog), dataset)

    def recommend(
        self,
        users: IdValues | None,
        k: int,
        rules: Rules = _NO_RULES,
        *,
        history: pl.DataFrame | None = None,
        attributes: Attributes | None = None,
        as_of: int | None = None,
        explain: bool = False,
        titles: pl.Series | None = None,
        tell: Callable[[str], None] = _warn,
    ) -> Iterator[pl.DataFrame]:
        """The lists of these users, or of those in the events of `history`, or of all: a few users at a time.

        Args:
            tell: Gets the note about unknown ids, if there is one.
        """
        k, lookup = self._length(k), Lookup(self.dataset, self.catalog.items)
        tables = [table for table in (self._attributes, attributes) if table]
        ids, rows = lookup.users(users, history, [table.users for table in tables], adds_last=attributes is not None)
        query = self.everyone[rows.to(self.everyone.users.device)]
        query = with_dropped_hidden(query, ids, self.dataset)
        if history is not None:
            query = with_history(
                query if as_of is None else replace(query, time=query.time and as_of), ids, rows, history, lookup
            )
        if as_of is not None:
            query = at_time(query, as_of)
        for table in tables:
            query = with_attributes(query, ids, table)
        if rules is not _NO_RULES:
            hidden = None if rules.include_seen else query.hidden
            query = replace(
                query, hidden=hidden, allowed=rules.allowed(self.catalog, lookup), caps=rules.caps(self.catalog)
            )
        if rules.exclude_pairs is not None:
            query = with_pairs_hidden(query, ids, rules.exclude_pairs, lookup)
        lookup.tell_of_unknown_ids(tell)
        titles, size = self.catalog.titles if titles is None else titles, max(_ROWS_PER_FRAME // k, 1)
        for start in range(0, max(len(ids), 1), size):
            chunk = (
                query
                if len(ids) <= size
                else query[torch.arange(start, min(start + size, len(ids)), device=query.users.device)]
            )
            yield self._lists(ids.slice(start, size), chunk, k, titles, explain)

    def similar(
        self,
        items: IdValues,
        k: int,
        rules: Rules = _NO_RULES,
        *,
        titles: pl.Series | None = None,
        tell: Callable[[str], None] = _warn,
    ) -> pl.DataFrame:
        k, lookup, catalog = self._length(k), Lookup(self.dataset, self.catalog.items), self.catalog
        allowed, rankable = rules.allowed(catalog, lookup), self.rankable
        ids, rows = lookup.rankable_items(items, rankable)
        lookup.tell_of_unknown_ids(tell)
        allowed = rankable if allowed is None else allowed & rankable
        similar, scores = similar_items(catalog.ranker, self.dataset.graph, rows, k, allowed, rules.caps(catalog))
        return self._frame(("item", "similar"), ids, similar, scores, catalog.titles if titles is None else titles)

    @cached_property
    def rankable(self) -> Tensor:
        """True for the items that have training edges or features. The others' vectors are noise: (items)."""
        return F.pad(self.dataset.graph.item_degrees > 0, (0, self.everyone.extra_items)) | self.catalog.is_new

    def _length(self, k: int) -> int:
        require(k > 0, f"k must be 1 or more, not {k}.")
        return min(k, len(self.catalog.items))

    @torch.inference_mode()
    def _lists(self, ids: pl.Series, query: Query, k: int, titles: pl.Series | None, explain: bool) -> pl.DataFrame:
        items, scores, is_fallback = top_items(self.catalog.ranker, query, k)
        has_attributes = query.attributes is not None and query.attributes.row_lengths().cpu().numpy() > 0
        has_history = ~is_fallback.cpu().numpy()
        of_users = np.where(has_history, query.users.cpu().numpy() < 0, 2 + has_attributes)
        is_new = self._is_new[items.cpu().numpy()]
        sources = np.where(has_history[:, None] & is_new, 3, of_users[:, None])
        if not has_history.all():  # nothing ranks a new item for such a user, so it only fills the list
            sources[~has_history[:, None] & is_new & (scores.cpu().numpy() == 0)] = 4
        frame = self._frame(("user", "item"), ids, items, scores, titles, sources)
        if not explain:
            return frame
        because = self._reasons(query, items, titles)
        return frame.with_columns(because=because.set(frame["source"] == "new", "new"))

    def _reasons(self, query: Query, lists: Tensor, titles: pl.Series | None) -> pl.Series:
        def name(item: int) -> str:
            return (
                self._item_ids[item]
                if titles is None or titles[item] is None
                else f"{titles[item]} ({self._item_ids[item]})"
            )

        texts = []
        for place, items in zip(torch.arange(len(query))[:, None], lists, strict=True):
            listed = items[items >= 0]
            texts += reasons(self.catalog.ranker, query[place], listed, self.catalog.is_new[listed], name)
        return pl.Series(texts, dtype=pl.String)

    def _frame(
        self,
        names: tuple[str, str],
        owners: pl.Series,
        items: Tensor,
        scores: Tensor,
        titles: pl.Series | None,
        sources: np.ndarray | None = None,
    ) -> pl.DataFrame:
        """A row for each filled place of the lists (m, k) of `owners` (m). `names` head the owners and the items."""
        rows = items.cpu().numpy()
        owner, place = filled = np.nonzero(rows >= 0)
        of_items = as_index(rows[filled])
        columns = [
            owners[as_index(owner)].alias(names[0]),
            self._item_ids[of_items].alias(names[1]),
            pl.Series("rank", place + 1),
            pl.Series("score", scores.cpu().numpy()[filled]),
        ]
        if sources is not None:
            columns.append(_SOURCES[as_index(sources[filled])])
        return pl.DataFrame(columns if titles is None else [*columns, titles[of_items]])
