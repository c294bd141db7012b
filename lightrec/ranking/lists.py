"""From a query to each user's top K. Evaluation and recommendation both come through here."""

from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor

from lightrec.data.graph import Graph
from lightrec.ops.topk import top_k
from lightrec.ranking.constraints import Constraints, capped_top_k, limit_repeats_, sharing_a_group
from lightrec.ranking.pools import USERS_PER_POOL, Pooling, top_of_one_order
from lightrec.ranking.query import Query, by_chunks, chunk_size
from lightrec.ranking.rankers import Impersonal, Ranker, Selective


class Lists(NamedTuple):
    """The lists of m users.

    Attributes:
        items: Best first, (m, k). Item -1 fills a list that comes out short.
        scores: (m, k).
        is_fallback: True for a user without a history, whose list is by popularity, the trend or attributes, (m).
    """

    items: Tensor
    scores: Tensor
    is_fallback: Tensor


@torch.no_grad()
def top_items(ranker: Ranker, query: Query, k: int) -> Lists:
    """Return the best k items that the query's constraints allow, for each of its users."""
    if not len(query):
        nothing = query.users.new_empty(0, k)
        return Lists(nothing, nothing.float(), query.users.bool())
    size = max(USERS_PER_POOL, chunk_size(query.graph)) if _does_without_rows(ranker, query) else None
    return Lists(*by_chunks(lambda chunk: _top_items(ranker, chunk, k), query, size))


@torch.no_grad()
def similar_items(
    ranker: Ranker, graph: Graph, items: Tensor, k: int, within: Constraints, unlike: Tensor | None = None
) -> tuple[Tensor, Tensor]:
    """Return the k items most like each of `items` (m) that the constraints allow, and their scores: both (m, k).

    Args:
        unlike: Every item's groups (items, g), of which a listed item may share none with the given one.
    """
    similarity, lists = ranker.for_items(graph), []
    for chunk in items.split(chunk_size(graph, within.extra_items)):
        scores = within.mask_(similarity(chunk)).scatter_(1, chunk[:, None], -torch.inf)
        if unlike is not None:
            scores.masked_fill_(torch.stack([sharing_a_group(unlike, item) for item in chunk[:, None]]), -torch.inf)
        lists.append(capped_top_k(scores, k, within.caps))
    similar, scores = map(torch.cat, zip(*lists, strict=True))
    return similar, scores


@torch.no_grad()
def top_users(ranker: Ranker, query: Query, items: Tensor, k: int) -> tuple[Tensor, Tensor]:
    """Return the places of the k users likeliest to take each of `items` (n), or -1, and their scores: both (n, k)."""
    places, best = items.new_empty(len(items), 0), items.new_empty(len(items), 0).float()
    for rows in (query.histories.lengths > 0).nonzero()[:, 0].split(chunk_size(query.graph)):
        if len(rows):
            scores = (chunk := query[rows]).constraints.mask_(scores_of(ranker, chunk))[:, items].T
            kept, best = top_k(torch.cat([best, scores], dim=1), k)
            places = torch.cat([places, rows.expand(len(items), -1)], dim=1).gather(1, kept.clamp(min=0))
    return places.where(best > -torch.inf, -1), best


@torch.no_grad()
def reordered(ranker: Ranker, query: Query, items: Tensor) -> Lists:
    """Return all of `items` (n) for each user, best first, and with any that the constraints hide after the others."""
    scores = scores_of(ranker, query)
    keys, is_hidden = query.constraints.keys(scores), query.constraints.mask_(torch.zeros_like(scores)) < 0
    order = items[keys[:, items].argsort(dim=1, descending=True, stable=True)]
    order = order.gather(1, is_hidden.gather(1, order).argsort(dim=1, stable=True))
    return Lists(order, scores.gather(1, order).float(), query.histories.lengths == 0)


def scores_of(ranker: Ranker, query: Query) -> Tensor:
    """Score all items for each user, by the fallback for one without a history: (m, items).

    If the ranker has a calibration, the scores are probabilities.
    """
    is_fallback, calibration = query.histories.lengths == 0, ranker.calibration
    with torch.autocast(query.users.device.type, enabled=False):  # half precision would make false ties
        if not is_fallback.any():
            return _answer(ranker, query)
        scores = F.pad(ranker.fallback.scores(query), (0, query.constraints.extra_items))
        scores = scores if calibration is None else calibration.of_cold_users(scores)
        if len(known := (~is_fallback).nonzero()[:, 0]):
            scores[known] = _answer(ranker, query[known]).float()
        return scores


def _answer(ranker: Ranker, query: Query) -> Tensor:
    return ranker.answer(query) if ranker.calibration is None else ranker.answer(query).sigmoid_()


def _does_without_rows(ranker: Ranker, query: Query) -> bool:
    """Say whether the lists can be made without a row of all items' scores for each user."""
    if isinstance(ranker, Impersonal):
        return query.constraints.only_hide and query.attributes is None
    return isinstance(ranker, Pooling) and ranker.has_pool(query) and query.attributes is None


def _top_items(ranker: Ranker, query: Query, k: int) -> Lists:
    is_fallback = query.histories.lengths == 0
    count = int(is_fallback.count_nonzero())
    if 0 < count < len(query):
        order = is_fallback.argsort(stable=True)
        groups = [_top_items(ranker, query[places], k) for places in order.tensor_split([len(query) - count])]
        return Lists(*(torch.cat(both)[order.argsort()] for both in zip(*groups, strict=True)))
    with torch.autocast(query.users.device.type, enabled=False):  # half precision would make false ties
        return Lists(*(_of_cold_users if count else _of_known_users)(ranker, query, k), is_fallback)


def _of_cold_users(ranker: Ranker, query: Query, k: int) -> tuple[Tensor, Tensor]:
    if _does_without_rows(ranker, query):
        return top_of_one_order(ranker.fallback.counts(query), query, k)
    return _from_rows(scores_of(ranker, query), query, k)


def _of_known_users(ranker: Ranker, query: Query, k: int) -> tuple[Tensor, Tensor]:
    if isinstance(ranker, Pooling) and ranker.has_pool(query):
        return ranker.pool(query, k).best(k)
    if isinstance(ranker, Selective) and query.constraints.only_hide:
        return ranker.best(query, k)
    return _from_rows(_answer(ranker, query), query, k)


def _from_rows(scores: Tensor, query: Query, k: int) -> tuple[Tensor, Tensor]:
    """Return the top k items and scores (m, k) under all of a query's constraints, from the scores (m, items)."""
    constraints = query.constraints
    keys = constraints.mask_(constraints.keys(scores))
    if constraints.most_repeats is not None:
        limit_repeats_(keys, query.had, constraints.most_repeats)
    items, best = capped_top_k(keys, k, constraints.caps)
    return items, best if keys is scores else scores.gather(1, items.clamp(min=0)).float()
