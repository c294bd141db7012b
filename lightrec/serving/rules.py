"""From a request's rules to the constraints on its lists."""

from functools import reduce
from typing import Any

import torch

from lightrec.errors import require
from lightrec.ranking import Query, Ranker
from lightrec.ranking.constraints import sharing_a_group
from lightrec.serving.lookup import Lookup, distinct
from lightrec.serving.request import ListRequest

_LEAST_BOOST = 1e-15  # for 0, so that those items still rank by their probabilities


def rules_of(request: ListRequest, lookup: Lookup) -> dict[str, Any]:
    """Return the fields of `Constraints` that a request's rules change for all its users."""
    catalog, where = lookup.catalog, request.where
    masks = lookup.allowed(request.only_items, request.exclude_items)
    if where is not None:
        where = where if isinstance(where, str) else " AND ".join(f"({condition})" for condition in where)
        masks.append(catalog.meeting(where))
        require(masks[-1].any(), f"No item in the catalogue meets the condition {where}.")
    if request.filter:
        masks.append(catalog.having(request.filter))
    if masks and not reduce(torch.logical_and, masks).any():
        lookup.remark("No item meets the filter and the other rules, so the list is empty.")
    if request.basket is not None and request.unlike is not None:
        rows = catalog.items.rows(distinct(request.basket, catalog.items, "item"))
        masks.append(~sharing_a_group(catalog.groups(request.unlike, "unlike"), rows[rows >= 0]))
    rules: dict[str, Any] = {"allowed": reduce(torch.logical_and, masks)} if masks else {}
    if request.max_per:
        rules["caps"] = [(catalog.groups(name, "max_per"), most) for name, most in request.max_per.items()]
    if request.boost is not None:
        rules["boosts"] = _boosts(request.boost, lookup)
    if request.pin is not None:
        rows = lookup.items(distinct(request.pin, catalog.items, "item"), "among those to pin went unused")
        rules["pinned"] = rows[rows >= 0]
    return rules | {"hidden": None} if request.include_seen else rules


def on_shelf(query: Query, request: ListRequest) -> Query:
    """Constrain a query to the items that its users have had, or to the others, or to a mix."""
    if request.shelf is None and request.max_repeats != 0:
        return query if request.max_repeats is None else query.constrained(most_repeats=request.max_repeats)
    had = query.had if query.with_untrained is None else query.had.merged(query.with_untrained)
    if request.shelf == "new" or request.max_repeats == 0:
        return query.constrained(hidden=query.constraints.hiding(had).hidden)
    require(
        query.graph.repeats,
        "The shelf `again` needs a run that has learnt from repeats, and this one was fitted without. "
        "If people do come back to items, fit with --data.repeats true.",
    )
    return query.constrained(only=had)


def require_probabilities(ranker: Ranker, purpose: str) -> None:
    """Refuse a run whose scores only order one user's list."""
    require(
        ranker.calibration is not None,
        f"{purpose} needs probabilities, and this run's scores are none. Fit a run with --model.reranker MLP, as "
        "`default` has on a log with times, and with validation edges for a few dozen users at least.",
    )


def _boosts(column: str, lookup: Lookup) -> torch.Tensor:
    catalog = lookup.catalog
    require_probabilities(catalog.ranker, "boost")
    values = catalog.numbers(column, "boost").float()
    lookup.note(catalog.items.spell(catalog.items), values.isnan(), "item", f"had no {column}, which counts as 0")
    return values.nan_to_num().where(values.nan_to_num() != 0, _LEAST_BOOST)
