"""The core of serving: values in, frames out. It reads no file."""

from collections.abc import Iterator, Mapping
from typing import Any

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

Titles = Mapping[Any, str | None]

_ROWS_PER_FRAME = 2**18
_SOURCES = {source: pl.Series([source, "popular"]) for source in ("model", "history")}


class Predictor:
    """Turns requests in the log's own ids into queries, and their lists back into ids."""

    def __init__(self, ranker: Ranker, dataset: Dataset) -> None:
        self.ranker, self.dataset = ranker, dataset
        self._seen = dataset.hidden_for(None).to(dataset.graph.edges.device)

    def recommend(
        self,
        users: IdValues | None,
        k: int,
        *,
        history: pl.DataFrame | None = None,
        only_items: IdValues | None = None,
        exclude_items: IdValues | None = None,
        include_seen: bool = False,
        titles: Titles | None = None,
    ) -> Iterator[pl.DataFrame]:
        """The lists of these users, or of all, or of those in the events of `history`: a few users at a time."""
        require(users is None or history is None, "Give users or a history, not both.")
        k, lookup, names = self._length(k), Lookup(self.dataset), self._title_frame(titles)
        allowed, seen = lookup.allowed(only_items, exclude_items), None if include_seen else self._seen
        if history is None:
            ids, rows = lookup.users(users)
        else:
            ids, query = history_query(history, lookup, seen, allowed)
        lookup.warn_of_unknown_ids()
        size = max(_ROWS_PER_FRAME // k, 1)
        for start in range(0, max(len(ids), 1), size):
            chunk = slice(start, start + size)
            if history is None:
                device = self.dataset.graph.edges.device
                part = Query.of_users(self.dataset.graph, rows[chunk].to(device), seen, allowed)
            else:
                part = query[torch.arange(len(ids))[chunk]]
            items, scores, is_fallback = top_items(self.ranker, part, k)
            sources = _SOURCES["model" if history is None else "history"][as_index(is_fallback.cpu().numpy())]
            yield self._frame(("user", "item"), ids[chunk], items, scores, names, source=sources)

    def similar(
        self,
        items: IdValues,
        k: int,
        *,
        only_items: IdValues | None = None,
        exclude_items: IdValues | None = None,
        titles: Titles | None = None,
    ) -> pl.DataFrame:
        k, lookup, names = self._length(k), Lookup(self.dataset), self._title_frame(titles)
        allowed = lookup.allowed(only_items, exclude_items)
        ids, rows = lookup.trained_items(items)
        lookup.warn_of_unknown_ids()
        similar, scores = similar_items(self.ranker, self.dataset.graph, rows, k, allowed)
        return self._frame(("item", "similar"), ids, similar, scores, names)

    def _length(self, k: int) -> int:
        require(k > 0, f"k must be 1 or more, not {k}.")
        return min(k, len(self.dataset.items))

    def _title_frame(self, titles: Titles | None) -> pl.DataFrame | None:
        if titles is None:
            return None
        require(isinstance(titles, Mapping), "item_names must be the path of a file of ids and titles, or a dict.")
        frame = pl.DataFrame({"item": self.dataset.items.spell(titles)})
        return frame.with_columns(title=pl.Series(list(titles.values()), dtype=pl.String, strict=False)).unique("item")

    def _frame(
        self,
        names: tuple[str, str],
        owners: pl.Series,
        items: Tensor,
        scores: Tensor,
        titles: pl.DataFrame | None,
        **of_owners: pl.Series,
    ) -> pl.DataFrame:
        """A row for each filled place of the lists (m, k) of `owners` (m). `names` head the owners and the items."""
        rows = items.cpu().numpy()
        owner, place = filled = np.nonzero(rows >= 0)
        index = as_index(owner)
        frame = pl.DataFrame(
            {
                names[0]: owners[index],
                names[1]: self.dataset.items.at(torch.from_numpy(rows[filled])),
                "rank": pl.Series(place + 1),
                "score": pl.Series(scores.cpu().numpy()[filled]),
                **{name: column[index] for name, column in of_owners.items()},
            }
        )
        if titles is None:
            return frame
        return frame.join(titles, left_on=names[1], right_on="item", how="left", maintain_order="left")
