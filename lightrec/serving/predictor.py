"""The core of serving: values in, frames out. It reads no file."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import polars as pl
import torch
from torch import Tensor

from lightrec.data.dataset import Dataset
from lightrec.data.ids import as_index
from lightrec.errors import require
from lightrec.ranking import Query, Ranker
from lightrec.ranking.lists import similar_items, top_items
from lightrec.serving.history import history_query
from lightrec.serving.lookup import IdValues, Lookup

_ROWS_PER_FRAME = 2**18
_SOURCES = pl.Series("source", ["model", "history", "popular"])


class Predictor:
    """Turns requests in the log's own ids into queries, and their lists back into ids."""

    def __init__(self, ranker: Ranker, dataset: Dataset) -> None:
        self.ranker, self.dataset = ranker, dataset
        self._everyone = Query.of_dataset(dataset, None)
        self._item_ids = dataset.items.spell(dataset.items)

    def recommend(
        self,
        users: IdValues | None,
        k: int,
        *,
        history: pl.DataFrame | None = None,
        only_items: IdValues | None = None,
        exclude_items: IdValues | None = None,
        include_seen: bool = False,
        titles: pl.Series | None = None,
    ) -> Iterator[pl.DataFrame]:
        """The lists of these users, or of all, or of those in the events of `history`: a few users at a time."""
        require(users is None or history is None, "Give users or a history, not both.")
        k, lookup = self._length(k), Lookup(self.dataset)
        query, allowed = self._everyone, lookup.allowed(only_items, exclude_items)
        if history is None:
            ids, rows = lookup.users(users)
        else:
            ids, query = history_query(history, lookup, query)
            rows = torch.arange(len(ids))
        if include_seen or allowed is not None:
            query = replace(query, hidden=None if include_seen else query.hidden, allowed=allowed)
        lookup.warn_of_unknown_ids()
        size = max(_ROWS_PER_FRAME // k, 1)
        for start in range(0, max(len(ids), 1), size):
            chunk = query[rows[start : start + size].to(query.users.device)]
            with torch.inference_mode():
                items, scores, is_fallback = top_items(self.ranker, chunk, k)
            sources = np.where(is_fallback.cpu().numpy(), 2, chunk.users.cpu().numpy() < 0)
            yield self._frame(("user", "item"), ids.slice(start, size), items, scores, titles, sources)

    def similar(
        self,
        items: IdValues,
        k: int,
        *,
        only_items: IdValues | None = None,
        exclude_items: IdValues | None = None,
        titles: pl.Series | None = None,
    ) -> pl.DataFrame:
        k, lookup = self._length(k), Lookup(self.dataset)
        allowed = lookup.allowed(only_items, exclude_items)
        ids, rows = lookup.trained_items(items)
        lookup.warn_of_unknown_ids()
        similar, scores = similar_items(self.ranker, self.dataset.graph, rows, k, allowed)
        return self._frame(("item", "similar"), ids, similar, scores, titles)

    def _length(self, k: int) -> int:
        require(k > 0, f"k must be 1 or more, not {k}.")
        return min(k, len(self.dataset.items))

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
        of_owners, of_items = as_index(owner), as_index(rows[filled])
        columns = [
            owners[of_owners].alias(names[0]),
            self._item_ids[of_items].alias(names[1]),
            pl.Series("rank", place + 1),
            pl.Series("score", scores.cpu().numpy()[filled]),
        ]
        if sources is not None:
            columns.append(_SOURCES[as_index(sources[owner])])
        return pl.DataFrame(columns if titles is None else [*columns, titles[of_items]])
