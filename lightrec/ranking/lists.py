"""From a query to each user's top K. Evaluation and recommendation both come through here."""

from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor

from lightrec.data.graph import Graph
from lightrec.ops.topk import top_k
from lightrec.ranking.constraints import Constraints, capped_top_k
from lightrec.ranking.query import Query, chunk_size, in_chunks
from lightrec.ranking.rankers import Impersonal, Ranker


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
    chunks = [_top_items(ranker, chunk, k) for chunk in in_chunks(query)]
    return chunks[0] if len(chunks) == 1 else Lists(*map(torch.cat, zip(*chunks, strict=True)))


@torch.no_grad()
def similar_items(ranker: Ranker, graph: Graph, items: Tensor, k: int, within: Constraints) -> tuple[Tensor, Tensor]:
    """Return the k items most like each of `items` (m) that the constraints allow, and their scores: both (m, k)."""
    similarity = ranker.for_items(graph)
    lists = [
        capped_top_k(within.mask_(similarity(chunk)).scatter_(1, chunk[:, None], -torch.inf), k, within.caps)
        for chunk in items.split(chunk_size(graph, within.extra_items))
    ]
    similar, scores = map(torch.cat, zip(*lists, strict=True))
    return similar, scores


def _top_items(ranker: Ranker, query: Query, k: int) -> Lists:
    is_fallback, constraints = query.histories.lengths == 0, query.constraints
    if isinstance(ranker, Impersonal) and not constraints.caps and query.attributes is None:
        items, best = _top_of_one_order(ranker.scores_for_all(query), query, k)
        if len(cold := is_fallback.nonzero()[:, 0]):
            items[cold], best[cold] = _top_of_one_order(ranker.fallback.counts(query), query[cold], k)
        return Lists(items, best, is_fallback)
    with torch.autocast(query.users.device.type, enabled=False):  # half precision would make false ties
        if not is_fallback.any():
            scores = ranker.answer(query)
        else:
            scores = F.pad(ranker.fallback.scores(query), (0, constraints.extra_items))
            if len(known := (~is_fallback).nonzero()[:, 0]):
                scores[known] = ranker.answer(query[known]).float()
    return Lists(*capped_top_k(constraints.mask_(scores), k, constraints.caps), is_fallback)


def _top_of_one_order(scores: Tensor, query: Query, k: int) -> tuple[Tensor, Tensor]:
    """Return each user's top k items and scores (m, k), when all users have the same scores (items)."""
    hidden, allowed = query.constraints.hidden, query.constraints.allowed
    scores = scores if allowed is None else scores.masked_fill(~allowed, -torch.inf)
    leaders, rows = top_k(scores[None], k if hidden is None else k + int(hidden.lengths.max()))
    leaders, rows = leaders[0], rows.repeat(len(query), 1)
    if hidden is not None:
        place_of = leaders.new_full((len(scores) + 1,), -1)  # the last is for item -1
        place_of[leaders] = torch.arange(len(leaders), device=leaders.device)
        is_leader = (places := place_of[hidden.items]) >= 0
        rows[hidden.users[is_leader], places[is_leader]] = -torch.inf
    places, best = top_k(rows, k)
    return leaders[places].where(places >= 0, -1), best
