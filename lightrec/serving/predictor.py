"""The core of serving: a request in, frames out. It reads no file, and the command, Python and HTTP all come here."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property

import numpy as np
import polars as pl
import torch
import torch.nn.functional as F
from torch import Tensor

from lightrec.data.dataset import Dataset
from lightrec.data.ids import as_index
from lightrec.errors import warn
from lightrec.parts import Parts
from lightrec.ranking import Constraints, Query
from lightrec.ranking.lists import reordered, similar_items, top_items, top_users
from lightrec.serving.catalog import Catalog
from lightrec.serving.features import Tell
from lightrec.serving.lookup import Lookup, distinct
from lightrec.serving.queries import query_for
from lightrec.serving.reasons import reasons
from lightrec.serving.request import ListRequest
from lightrec.serving.rules import require_probabilities, rules_of
from lightrec.support.progress import tracked

_ROWS_PER_FRAME = 2**18
_SOURCES = pl.Series("source", ["model", "history", "popular", "features", "new", "pinned"])
_MODEL, _HISTORY, _POPULAR, _FEATURES, _NEW, _PINNED = range(len(_SOURCES))


class Predictor:
    """Turns requests in the log's own ids into queries, and their lists back into ids.

    Attributes:
        everyone: The query for all the run's users, after the whole log.
        visitor: The name of a user without an id, which no other user has.
    """

    def __init__(self, catalog: Catalog, dataset: Dataset) -> None:
        self.catalog, self.dataset, self._extra_items = catalog, dataset, len(catalog.items) - len(dataset.items)
        everyone = Query.of_dataset(dataset, None, with_attributes=bool(catalog.ranker.fallback.attribute_ridge))
        self.everyone, self.visitor = everyone.constrained(extra_items=self._extra_items), _unused_name(dataset)
        self._item_ids, self._is_new = catalog.items.spell(catalog.items), catalog.is_new.numpy()

    @classmethod
    def of(cls, parts: Parts, dataset: Dataset, catalog: pl.DataFrame | None = None) -> Predictor:
        return cls(Catalog.of(parts, dataset, catalog), dataset)

    def recommend(
        self, request: ListRequest, tell: Tell = warn, share: tuple[int, int] = (0, 1)
    ) -> Iterator[pl.DataFrame]:
        """Yield the lists of a request's users, a few users at a time.

        Args:
            tell: Gets any note about unknown ids.
            share: Which one, and of how many, of the equal runs into which the users are cut.
        """
        k, lookup = min(request.k, len(self._is_new)), Lookup(self.dataset, self.catalog)
        ids, query = query_for(request if request.basket is None else self._for_one(request), self.everyone, lookup)
        lookup.tell_of_unknown_ids(tell)
        if len(ids) <= (size := max(_ROWS_PER_FRAME // k, 1)) and share[1] == 1:
            yield self._lists(ids, query, k, request)
            return
        own = torch.arange(len(ids), device=query.users.device).tensor_split(share[1])[share[0]]
        for places in tracked(own.split(size)):
            yield self._lists(ids[as_index(places.cpu().numpy())], query[places], k, request)

    def similar(self, request: ListRequest, tell: Tell = warn) -> pl.DataFrame:
        """Return the items most like each of a request's items. `tell` gets any note about unknown ids."""
        k, lookup = min(request.k, len(self._is_new)), Lookup(self.dataset, self.catalog)
        rules = rules_of(request, lookup)
        ids, rows = lookup.rankable_items(request.items, self.rankable)
        lookup.tell_of_unknown_ids(tell)
        rules["allowed"] = rules["allowed"] & self.rankable if "allowed" in rules else self.rankable
        constraints = Constraints(**rules, extra_items=self._extra_items)
        unlike = None if request.unlike is None else self.catalog.groups(request.unlike, "unlike")
        similar, scores = similar_items(self.catalog.ranker, self.dataset.graph, rows, k, constraints, unlike)
        return self._frame(("item", "similar"), ids, similar, scores, self._titles(request))

    @torch.inference_mode()
    def rerank(self, request: ListRequest, tell: Tell = warn) -> pl.DataFrame:
        """Return each of a request's items once for each user, with those that cannot be ranked last, as given."""
        lookup, titles = Lookup(self.dataset, self.catalog), self._titles(request)
        users, query = query_for(
            self._for_one(request), self.everyone, lookup, "got the popular order" * (request.users is not None)
        )
        ids = distinct(request.items, self.catalog.items, "item")
        rows = lookup.items(ids, "came last")
        lookup.tell_of_unknown_ids(tell)
        is_ranked = (rows >= 0) & self.rankable[rows]
        items, scores, _ = reordered(self.catalog.ranker, query, rows[is_ranked])
        last = users.to_frame("user").join(
            ids.filter(~is_ranked.numpy()).to_frame("item"), how="cross", maintain_order="left_right"
        )
        frame = pl.concat([self._frame(("user", "item"), users, items, scores, titles), last], how="diagonal")
        frame = frame.with_columns(rank=pl.int_range(1, pl.len() + 1).over("user"))
        return frame.sort(pl.col("user").cast(pl.Enum(users)), "rank")

    @torch.inference_mode()
    def audience(self, request: ListRequest, tell: Tell = warn) -> pl.DataFrame:
        """Return the users who are likeliest to take each of a request's items in the next period."""
        require_probabilities(self.catalog.ranker, "An audience")
        lookup, titles = Lookup(self.dataset, self.catalog), self._titles(request)
        ids, rows = lookup.rankable_items(request.items, self.rankable)
        users, query = query_for(request, self.everyone, lookup, "went unused")
        lookup.tell_of_unknown_ids(tell)
        places, scores = top_users(self.catalog.ranker, query, rows, request.k)
        frame = self._frame(("item", "user"), ids, places, scores, None, listed=users)
        return (
            frame
            if titles is None
            else frame.with_columns(titles[as_index(self.catalog.items.rows(frame["item"]).numpy())])
        )

    @cached_property
    def rankable(self) -> Tensor:
        """True for the items that have training edges or features. The others' vectors are noise: (items)."""
        return F.pad(self.dataset.graph.item_degrees > 0, (0, self._extra_items)) | self.catalog.is_new

    def _for_one(self, request: ListRequest) -> ListRequest:
        """Return a request that is for a visitor, unless it names users or has a history."""
        return replace(request, users=self.visitor) if request.users is None and request.history is None else request

    def _titles(self, request: ListRequest) -> pl.Series | None:
        return self.catalog.titles if request.item_names is None else request.item_names

    @torch.inference_mode()
    def _lists(self, ids: pl.Series, query: Query, k: int, request: ListRequest) -> pl.DataFrame:
        items, scores, is_fallback = top_items(self.catalog.ranker, query, k)
        has_history, is_new = ~is_fallback.cpu().numpy()[:, None], self._is_new[items.cpu().numpy()]
        sources = np.where(is_new, _FEATURES, np.where(query.users.cpu().numpy()[:, None] < 0, _HISTORY, _MODEL))
        if not has_history.all():
            has_attributes = query.attributes is not None and query.attributes.row_lengths().cpu().numpy()[:, None] > 0
            is_filler = is_new & (scores.cpu().numpy() == 0)  # the fallback has no score for a new item
            of_fallback = np.where(is_filler, _NEW, np.where(has_attributes, _FEATURES, _POPULAR))
            sources = np.where(has_history, sources, of_fallback)
        if (pinned := query.constraints.pinned) is not None:
            sources = np.where(torch.isin(items.cpu(), pinned).numpy(), _PINNED, sources)
        frame = self._frame(("user", "item"), ids, items, scores, titles := self._titles(request), sources)
        if not request.explain:
            return frame
        because = self._reasons(query, items, titles)
        source = pl.col("source")
        return frame.with_columns(because=pl.when(source.is_in(["new", "pinned"])).then(source).otherwise(because))

    def _reasons(self, query: Query, lists: Tensor, titles: pl.Series | None) -> pl.Series:
        def name(item: int) -> str:
            title = None if titles is None else titles[item]
            return self._item_ids[item] if title is None else f"{title} ({self._item_ids[item]})"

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
        listed: pl.Series | None = None,
    ) -> pl.DataFrame:
        """Return a row for each filled place in the lists (m, k) of `owners` (m). `names` head the two id columns.

        Args:
            listed: The ids that the lists' rows stand for, if they are not the items'.
        """
        rows = items.cpu().numpy()
        owner, place = filled = np.nonzero(rows >= 0)
        of_items = as_index(rows[filled])
        columns = [
            _at(owners, owner).alias(names[0]),
            (self._item_ids if listed is None else listed)[of_items].alias(names[1]),
            pl.Series("rank", place + 1),
            pl.Series("score", scores.cpu().numpy()[filled]),
        ]
        if sources is not None:
            columns.append(_at(_SOURCES, sources[filled]))
        return pl.DataFrame(columns if titles is None else [*columns, titles[of_items]])


def _at(values: pl.Series, places: np.ndarray) -> pl.Series:
    """Return the values at these places. One user's list repeats one value, which costs a tenth of gathering it."""
    is_one = len(places) and places.min() == places.max()
    return values.new_from_index(int(places[0]), len(places)) if is_one else values[as_index(places)]


def _unused_name(dataset: Dataset) -> str:
    """Return `visitor`, with as many question marks as make it no user's id."""
    name, known = "visitor", [dataset.users, *(dataset.dropped or ())[:1]]
    known += [dataset.features["user"].extra] if "user" in dataset.features else []
    while any(name in ids.spell(ids) for ids in known):
        name += "?"
    return name
