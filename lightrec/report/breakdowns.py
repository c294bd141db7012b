"""Where a model's hits come from, and which items its lists are made of."""

from typing import NamedTuple

import torch
from torch import Tensor

from lightrec.metrics.evaluation import Evaluation
from lightrec.metrics.groups import by_size
from lightrec.ops.membership import EntrySet


class Breakdown(NamedTuple):
    """For groups of about equal size: each one's range of degrees, and each evaluation's value."""

    labels: list[str]
    values: dict[str, list[float]]


def by_user_activity(evaluations: dict[str, Evaluation]) -> Breakdown:
    """Recall, by the user's number of training edges."""
    first = next(iter(evaluations.values()))
    recalls = {name: evaluation.by_user("recall", evaluation.k) for name, evaluation in evaluations.items()}
    return _grouped(first.graph.user_degrees[first.lists()[0]], recalls)


def by_item_popularity(evaluations: dict[str, Evaluation]) -> Breakdown:
    """The share of the held-out edges that the lists found, by the item's number of training edges."""
    first = next(iter(evaluations.values()))
    held_out = first.held_out.entries()
    found = {}
    for name, evaluation in evaluations.items():
        users, lists = evaluation.lists()
        listed = torch.stack([users[:, None].expand_as(lists)[lists >= 0], lists[lists >= 0]])
        found[name] = EntrySet(listed).contains(*held_out)
    return _grouped(first.graph.item_degrees[held_out[1]], found)


def sources(evaluation: Evaluation, reads_features: bool) -> dict[str, float]:
    """The share of the lists' places by what filled them."""
    users, lists = evaluation.lists()
    query, is_filled = evaluation.everyone[users], lists >= 0
    has_history = (query.histories.lengths > 0)[:, None]
    has_attributes = has_history & False if query.attributes is None else (query.attributes.row_lengths() > 0)[:, None]
    is_new = evaluation.graph.new_items[lists] & reads_features
    kinds = {
        "histories": has_history & ~is_new,
        "new items' features": has_history & is_new,
        "new users' attributes": ~has_history & has_attributes,
        "popularity": ~has_history & ~has_attributes,
    }
    counts = {name: int((marked & is_filled).sum()) for name, marked in kinds.items()}
    return {name: count / sum(counts.values()) for name, count in counts.items() if count}


def exposure(evaluation: Evaluation) -> Tensor:
    """The share of all list places that the n most listed items fill, for n from 1: (items)."""
    _, lists = evaluation.lists()
    counts = lists[lists >= 0].bincount(minlength=evaluation.graph.num_items).sort(descending=True).values
    return counts.cumsum(0).cpu() / max(int(counts.sum()), 1)


def _grouped(degrees: Tensor, values: dict[str, Tensor]) -> Breakdown:
    groups = by_size(degrees.cpu().numpy())
    means = {name: [float(each.cpu().numpy()[of].mean()) for of in groups.values()] for name, each in values.items()}
    return Breakdown(list(groups), means)
