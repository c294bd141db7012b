"""A backtest's results: its table, with intervals, and its page."""

from collections.abc import Iterator, Sequence
from datetime import date
from pathlib import Path
from typing import Any, NamedTuple

import jinja2
import polars as pl
import torch

from lightrec.errors import require
from lightrec.metrics.paired import paired_difference
from lightrec.support.files import write_text

MODEL = "model"
LABELS = {"hits": "Hits", "reached": "Customers reached", "money": "Money in the hits"}
NOT_CAUSED = (
    "Hits, and any money in them, are foreseen, not caused: customers made these purchases without seeing the lists. "
    "Only an experiment with a control group can tell what showing the lists would add."
)

_MOST_GROUPS, _LEAST_USERS = 20, 5  # a smaller group might be one person
_OTHERS, _EMPTY = "(others)", "(empty)"


class Period(NamedTuple):
    """A period's first and last day, the pairs `taken` in it, and which of those each recommender's lists held."""

    first: date
    last: date
    taken: pl.DataFrame
    hits: dict[str, pl.Series]


def summary(periods: Sequence[Period]) -> pl.DataFrame:
    """Return a row for each measure, over all periods and in each, for everyone and for each group."""
    rows = []
    for measure in list(LABELS)[: 3 if "value" in periods[0].taken else 2]:
        pairs = pl.concat(_beside_the_strongest(period, measure) for period in periods)
        require(len(pairs), "Nobody who was known before a period took anything in it, so no list could have a hit.")
        groups = _pooled(pairs) if "group" in pairs else {}
        spans = [("all", periods[0].first, periods[-1].last)]
        for name, first, last in spans + [(str(number), *of[:2]) for number, of in enumerate(periods, 1)]:
            for group, own in {None: pairs, **groups}.items():
                own = own.filter(pl.col("first").is_between(first, last))
                if own["user"].n_unique() >= (1 if group is None else _LEAST_USERS):
                    keys = {"period": name, "first_day": first, "last_day": last, "group": group, "measure": measure}
                    rows.append(keys | _totals(own, measure))
    table = pl.DataFrame(rows, schema_overrides={"group": pl.String}, infer_schema_length=None)
    return table.with_columns(pl.col(pl.Float64).round(2))


def headlines(table: pl.DataFrame) -> Iterator[tuple[str, str]]:
    """Yield, for each measure, whether the model is `better`, `worse` or `unclear`, and a sentence that says so."""
    for row in table.filter(pl.col("period") == "all", pl.col("group").is_null()).iter_rows(named=True):
        low, high = row["lead_low"], row["lead_high"]
        outcome = "unclear" if low is None or low <= 0 <= high else "better" if low > 0 else "worse"
        interval = "" if low is None else f" (95% interval: {low:+,.0f} to {high:+,.0f})"
        verdict = {"better": "The model is ahead", "worse": "The model is behind", "unclear": "No clear difference"}
        yield (
            outcome,
            f"{LABELS[row['measure']]}: {row['model']:,.0f} of {row['possible']:,.0f}, against {row['baseline']:,.0f} "
            f"for {row['baseline_name']}. {verdict[outcome]}: {row['lead']:+,.0f}{interval}.",
        )


def write_page(
    path: Path, table: pl.DataFrame, periods: Sequence[Period], k: int, by: str | None, has_tables: bool
) -> None:
    """Write the page, which needs no other file and names no user."""
    templates = jinja2.Environment(loader=jinja2.PackageLoader("lightrec.report", ""), autoescape=True)
    page = templates.get_template("backtest.html.jinja").render(
        rows=table.to_dicts(),
        labels={measure: LABELS[measure] for measure in table["measure"]},
        headlines=list(headlines(table)),
        newcomers=sum(period.taken.filter(~pl.col("is_known"))["user"].n_unique() for period in periods),
        periods=periods,
        not_caused=NOT_CAUSED,
        k=k,
        by=by,
        has_tables=has_tables,
    )
    write_text(path, page)


def _beside_the_strongest(period: Period, measure: str) -> pl.DataFrame:
    """Return the pairs of a period's known users, with the hits of the model and of the baseline that did best."""
    rivals = {name: hits for name, hits in period.hits.items() if name != MODEL}
    name = max(rivals, key=lambda name: _by_user(period.taken.with_columns(hit=rivals[name]), measure, "hit").sum())
    pairs = period.taken.with_columns(model=period.hits[MODEL], baseline=rivals[name], possible=True)
    return pairs.with_columns(name=pl.lit(name), first=period.first).filter("is_known")


def _pooled(pairs: pl.DataFrame) -> dict[Any, pl.DataFrame]:
    """Part the pairs by group, the largest first, with the small groups as one."""
    group = pl.col("group").fill_null(_EMPTY)
    sizes = pairs.group_by(group).agg(size=pl.n_unique("user")).sort("size", "group", descending=[True, False])
    names = sizes.filter(pl.col("size") >= _LEAST_USERS, pl.col("group") != _OTHERS)["group"][:_MOST_GROUPS]
    if 0 < pairs.filter(~group.is_in(list(names)))["user"].n_unique() < _LEAST_USERS:
        names = names.head(-1)
    return {name: pairs.filter(group == name) for name in names} | {_OTHERS: pairs.filter(~group.is_in(list(names)))}


def _by_user(pairs: pl.DataFrame, measure: str, column: str) -> torch.Tensor:
    """Return each user's measure (users) of the pairs that a column marks."""
    is_hit = pl.col(column)
    measured = {"hits": is_hit.sum(), "reached": is_hit.any(), "money": pl.col("value").filter(is_hit).sum()}[measure]
    return torch.tensor(pairs.group_by("user", maintain_order=True).agg(of=measured)["of"].cast(pl.Float64).to_numpy())


def _totals(pairs: pl.DataFrame, measure: str) -> dict[str, Any]:
    """Sum a measure over users, with Student's 95% intervals. A user is one observation, over however many periods."""
    possible, model, baseline = (_by_user(pairs, measure, column) for column in ("possible", "model", "baseline"))
    users, most = len(possible), float(possible.sum())
    totals = {"customers": users, "possible": most, "baseline_name": " or ".join(sorted(pairs["name"].unique()))}
    for name, values in {"model": model, "baseline": baseline, "lead": model - baseline}.items():
        _, low, high, _ = paired_difference(values, torch.zeros_like(values))
        bounds = (max(users * low, -most if name == "lead" else 0.0), min(users * high, most))
        totals[name] = float(values.sum())
        totals[f"{name}_low"], totals[f"{name}_high"] = bounds if users >= _LEAST_USERS else (None, None)
    return totals
