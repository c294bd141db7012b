"""What the report shows of the lists themselves, without any user's own events."""

import math
from typing import NamedTuple

import torch

from lightrec.data.dataset import Dataset
from lightrec.data.events import HeldOutPart
from lightrec.data.histories import Histories
from lightrec.metrics.evaluation import Evaluation
from lightrec.ops.membership import EntrySet
from lightrec.ranking.baskets import with_baskets
from lightrec.ranking.lists import top_items
from lightrec.ranking.validation import is_period
from lightrec.report.breakdowns import Breakdown

_LENGTH = 6
_RANKS = (0, 9, 49)  # by sales, of the items in the baskets
_MOST_USERS, _GROUPS = 2000, 6


class Example(NamedTuple):
    """The list of a visitor whose basket holds one item, or nothing."""

    basket: str | None
    items: list[str]


def examples(evaluation: Evaluation) -> list[Example]:
    """Return the lists of a new visitor, and of visitors who have each chosen one of the best sellers."""
    graph, nobody = evaluation.graph, evaluation.everyone.users.new_tensor([-1])
    sellers = graph.item_degrees.argsort(descending=True, stable=True)[: int((graph.item_degrees > 0).sum())]
    given = sellers[[rank for rank in _RANKS if rank < len(sellers)]]
    baskets = Histories(torch.arange(len(given) + 1, device=given.device), given)
    query = with_baskets(evaluation.everyone[nobody.repeat(len(given))], baskets)
    queries = evaluation.everyone[nobody], query.constrained(hidden=baskets)
    lists = torch.cat([top_items(evaluation.ranker, of, _LENGTH).items for of in queries])
    pairs = zip([None, *graph.items.at(given)], lists, strict=True)
    return [Example(basket, graph.items.at(items[items >= 0]).to_list()) for basket, items in pairs]


def reliability(evaluation: Evaluation, dataset: Dataset, part: HeldOutPart) -> Breakdown:
    """Group the listed items by their probabilities, and return each group's mean and the share that was taken."""
    everyone, held_out = evaluation.everyone, evaluation.held_out
    users = ((everyone.histories.lengths > 0) & ((held_out.row_lengths() > 0) | is_period(dataset, part))).nonzero()
    users = users[:: max(math.ceil(len(users) / _MOST_USERS), 1), 0]
    items, scores, _ = top_items(evaluation.ranker, everyone[users], evaluation.k)
    is_hit = EntrySet(held_out.entries()).contains(users[:, None], items.clamp(min=0))[items >= 0]
    scores, order = scores[items >= 0].sort()
    # Each group has about as many predicted hits, so that the high probabilities are seen too.
    places = (_GROUPS * (scores.cumsum(0) - scores) / scores.sum()).long().clamp(max=_GROUPS - 1)
    groups = [places == place for place in places.unique()]
    columns = {"predicted": scores, "observed": is_hit[order].float()}
    return Breakdown(
        [f"{scores[of][0]:.1%} to {scores[of][-1]:.1%}" for of in groups],
        {name: [float(values[of].mean()) for of in groups] for name, values in columns.items()},
    )
