"""A saved run, ready to recommend in the log's own ids."""

from collections.abc import Callable, Iterator
from functools import cached_property
from pathlib import Path
from typing import Any

import polars as pl
import torch
from torch import Tensor

from lightrec.data.dataset import HeldOutPart
from lightrec.errors import require
from lightrec.metrics.evaluation import evaluate
from lightrec.ops.one_list import OneList
from lightrec.ops.topk import top_k
from lightrec.ranking.rankers import DotRanker, HistoryRanker, chunk_size, top_items
from lightrec.serving.export import export_vectors
from lightrec.serving.query import IdList, Query
from lightrec.storage import checkpoint

_ROWS_PER_FRAME = 2**18
_POPULAR, _MODEL, _HISTORY = (pl.Series([source]) for source in ("popular", "model", "history"))

# From places among the users asked for (m) to their items (m, k), scores (m, k) and sources (m).
Lists = Callable[[slice], tuple[Tensor, Tensor, pl.Series]]


class Run:
    """A fitted model with its ids and edges. It needs no other file.

    Wherever ids are asked for, give one, several, or the `Path` of a file that lists them.
    """

    def __init__(self, path: str | Path) -> None:
        self._path, self._file = Path(path), checkpoint.serving_file(Path(path))
        self._saved = checkpoint.restore(self._file)
        self._dataset, self._graph = self._saved.dataset, self._saved.dataset.graph
        self._ranker, self._logged = self._saved.parts.ranker(), self._dataset.logged()

    def recommend(
        self,
        users: IdList | None = None,
        k: int = 10,
        *,
        history: Any = None,
        only_items: IdList | None = None,
        exclude_items: IdList | None = None,
        include_seen: bool = False,
        item_names: str | Path | None = None,
    ) -> pl.DataFrame:
        """The top k unseen items for each of these users, or for all users.

        The columns are user, item, rank (from 1), score and source. A list is short when fewer than k items are left.

        Args:
            history: In place of `users`: a log's path, or a polars or pandas frame. Its users get lists from its
                items, together with those that the run's own log held for them.
            only_items: Recommend nothing else.
            exclude_items: Never recommend these.
            include_seen: Whether a user's own items may be recommended.
            item_names: A file of ids and titles, for a `title` column.
        """
        frames = self.stream(
            users,
            k,
            history=history,
            only_items=only_items,
            exclude_items=exclude_items,
            include_seen=include_seen,
            item_names=item_names,
        )
        return pl.concat(list(frames))

    def stream(
        self,
        users: IdList | None = None,
        k: int = 10,
        *,
        history: Any = None,
        only_items: IdList | None = None,
        exclude_items: IdList | None = None,
        include_seen: bool = False,
        item_names: str | Path | None = None,
    ) -> Iterator[pl.DataFrame]:
        """The rows of `recommend`, a few users at a time."""
        require(users is None or history is None, "Give users or a history, not both.")
        query = Query(self._dataset, k, only_items, exclude_items, item_names)
        if history is None:
            ids, lists = self._of_users(query, users, include_seen)
        else:
            ids, lists = self._of_histories(query, history, include_seen)
        query.warn_of_unknown_ids()
        size = max(_ROWS_PER_FRAME // query.k, 1)
        for start in range(0, max(len(ids), 1), size):
            items, scores, sources = lists(chunk := slice(start, start + size))
            yield query.frame(("user", "item"), ids[chunk], items, scores, source=sources)

    def similar(
        self,
        items: IdList,
        k: int = 10,
        *,
        only_items: IdList | None = None,
        exclude_items: IdList | None = None,
        item_names: str | Path | None = None,
    ) -> pl.DataFrame:
        """The k items most like each of these. The columns are item, similar, rank and score."""
        query = Query(self._dataset, k, only_items, exclude_items, item_names)
        ids, rows = query.trained_items(items)
        query.warn_of_unknown_ids()
        barred = self._graph.item_degrees == 0  # their vectors are noise
        barred = barred if query.barred is None else barred | query.barred
        likeness = self._ranker.for_items(self._graph)
        with torch.no_grad():
            lists = [
                top_k(likeness(chunk).masked_fill_(barred, -torch.inf).scatter_(1, chunk[:, None], -torch.inf), query.k)
                for chunk in rows.split(chunk_size(self._graph))
            ]
        return query.frame(("item", "similar"), ids, *map(torch.cat, zip(*lists, strict=True)))

    def export(self, folder: str | Path) -> None:
        """Write ids and vectors, such that an inner-product search reproduces `recommend`."""
        export_vectors(self._saved, self._ranker, Path(folder))

    def evaluate(self, part: HeldOutPart = "test") -> dict[str, float]:
        """The metrics on the run's test or validation edges, from before any refit. Empty if it has no such edges."""
        saved = self._saved if self._file == self._path else checkpoint.restore(self._path)
        return evaluate(saved.parts.ranker(), saved.dataset, part, saved.settings["k"])

    def _of_users(self, query: Query, users: IdList | None, include_seen: bool) -> tuple[pl.Series, Lists]:
        ids, rows = query.users(users)
        graph, hidden = self._graph, None if include_seen else self._logged
        if len(ids) == 1 and self._one_list and (row := int(rows)) >= 0 and graph.user_degrees.numpy()[row]:
            only = self._one_list(row, query.k, not include_seen, query.barred)
            return ids, lambda _: (*only, _MODEL)

        def lists(chunk: slice) -> tuple[Tensor, Tensor, pl.Series]:
            users = rows[chunk]
            items, scores = top_items(self._ranker, graph, users.clamp(min=0), hidden, query.k, barred=query.barred)
            is_personal = graph.user_degrees[users] > 0
            if (unknown := users < 0).any():
                degrees = graph.item_degrees[None].float()
                popular = degrees if query.barred is None else degrees.masked_fill(query.barred, -torch.inf)
                (items[unknown], scores[unknown]), is_personal[unknown] = top_k(popular, query.k), False
            return items, scores, _sources(is_personal, _MODEL)

        return ids, lists

    def _of_histories(self, query: Query, history: Any, include_seen: bool) -> tuple[pl.Series, Lists]:
        ids, seen, histories = query.histories(history, self._logged)
        hidden = None if include_seen else seen

        def lists(chunk: slice) -> tuple[Tensor, Tensor, pl.Series]:
            users = torch.arange(len(ids))[chunk]
            items, scores = top_items(
                self._history_ranker, self._graph, users, hidden, query.k, histories=histories, barred=query.barred
            )
            return items, scores, _sources(histories.row_lengths()[chunk] > 0, _HISTORY)

        return ids, lists

    @cached_property
    def _one_list(self) -> OneList | None:
        """A live service asks for one user at a time, so that has a short cut."""
        ranker = self._ranker
        return OneList(ranker.user_vectors, ranker.item_vectors, self._logged) if type(ranker) is DotRanker else None

    @cached_property
    def _history_ranker(self) -> HistoryRanker:
        return HistoryRanker(self._ranker.for_histories(self._graph))


def _sources(is_personal: Tensor, personal: pl.Series) -> pl.Series:
    return pl.concat([_POPULAR, personal]).gather(is_personal.long().numpy())


def load(run: str | Path) -> Run:
    """Open a run folder, at its best epoch or its refit, or one checkpoint file."""
    return Run(run)
