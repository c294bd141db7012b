"""Why each item is in a list: by how much its score falls when each of the user's own items is left out."""

from collections.abc import Callable
from dataclasses import replace

import torch
from torch import Tensor

from lightrec.ranking import Query, Ranker
from lightrec.ranking.new_items import NewItemRanker
from lightrec.ranking.query import by_chunks
from lightrec.ranking.reranked import RerankedRanker

_MOST_TRIED = 100  # of a user's latest items, unless the model is linear
_MOST_NAMED = 2
_NEGLIGIBLE = 1e-5  # of the score


def reasons(ranker: Ranker, query: Query, items: Tensor, is_new: Tensor, name: Callable[[int], str]) -> list[str]:
    """Say why each of `items` (n) is listed for a query's one user. `is_new` (n) marks those that features ranked."""
    common = "popular" if ranker.fallback.half_life is None else "trending"
    if len(query.histories.items):
        return [text or common for text in _personal_reasons(ranker, query, items, is_new, name)]
    has_attributes = query.attributes is not None and len(query.attributes.columns)
    return ["popular among users with these attributes" if has_attributes else common] * len(items)


def _personal_reasons(
    ranker: Ranker, query: Query, items: Tensor, is_new: Tensor, name: Callable[[int], str]
) -> list[str]:
    """Return each item's reason, or an empty text for an old item that none of the user's own items counts for."""
    types, had = query.graph.types, query.had.items
    own = torch.cat([types.of(query.events, *types.auxiliary).items, had]) if types.auxiliary else had
    if isinstance(ranker, NewItemRanker):  # a new item's placed score is its old neighbours', and moves with them
        old, new = (
            iter(_personal_reasons(of, query, items[its], is_new[its], name) if its.any() else ())
            for of, its in ((ranker.old, ~is_new), (ranker.by_features, is_new))
        )
        return [next(new if is_placed else old) for is_placed in is_new.tolist()]
    if isinstance(ranker, RerankedRanker):  # whose probabilities all fall a little with any event that is left out
        return _personal_reasons(ranker.stage_for(query).first_stage, query, items, is_new, name)
    is_exact = getattr(ranker, "is_linear", False)
    tried = own.new_tensor(list(dict.fromkeys(own.flip(0).tolist()))[: None if is_exact else _MOST_TRIED])
    falls, texts = _falls(ranker, query, tried, items), []
    for item, by_features, of_item in zip(items.tolist(), is_new.tolist(), falls.T, strict=True):
        largest, places = of_item.sort(descending=True, stable=True)
        named = tried[places[(largest > 0) & (largest >= largest[0] / 2)][:_MOST_NAMED]].tolist()
        listed = " and ".join(map(name, named)) + ("" if is_exact else " (approximate)")
        if item in own:
            texts.append("repeat" if item in had else "looked at")
        elif by_features:
            texts.append(f"new, and like {listed}" if named else "new")
        else:
            texts.append(f"{'had' if all(of in had for of in named) else 'looked at'} {listed}" if named else "")
    return texts


def _falls(ranker: Ranker, query: Query, tried: Tensor, items: Tensor) -> Tensor:
    """Return how far the score of each of `items` (n) falls without each of `tried` (t): (t, n).

    The user counts as new, since a learnt vector would not notice a change in the history.
    """
    copies = query[tried.new_zeros(len(tried) + 1)]
    left_out = torch.cat([tried.new_tensor([-1]), tried])
    copies = copies.keeping(lambda events: events.items != left_out[events.users])
    copies = replace(copies, users=torch.full_like(left_out, -1))
    if len(tried) == 1:  # no ranker is asked about an empty history, so the commonest other item stands in
        other = query.graph.item_degrees.index_fill(0, tried, -1).argmax()[None]
        alone = Query.of_items(query.graph, other)
        stand_in = replace(alone, known=query.known, time=query.time, constraints=query.constraints)
        stand_in = stand_in if query.basket is None else replace(stand_in, basket=alone.histories)
        chunks = [copies[left_out.new_zeros(1)], stand_in]
    else:
        chunks = [copies]
    scores = torch.cat([by_chunks(lambda of: [ranker.answer(of)[:, items].float()], chunk)[0] for chunk in chunks])
    falls = scores[:1] if len(tried) == 1 and getattr(ranker, "is_linear", False) else scores[:1] - scores[1:]
    return falls.where(falls > _NEGLIGIBLE * scores[:1].abs(), 0)
