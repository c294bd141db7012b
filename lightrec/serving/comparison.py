"""Runs on one split, side by side."""

import logging
import re
from collections.abc import Sequence
from itertools import chain, product, zip_longest
from pathlib import Path
from typing import Any

import polars as pl
import torch
import torch.nn.functional as F

from lightrec.data.dataset import Dataset
from lightrec.data.events import HELD_OUT, PARTS, HeldOutPart
from lightrec.data.splits import how_to_hold_out
from lightrec.errors import LightrecError, require
from lightrec.metrics.base import Metric
from lightrec.metrics.evaluation import USER_MEANS, Evaluation, is_blind_to_validation
from lightrec.plugin import registry
from lightrec.serving.monitoring import LaterEvents
from lightrec.serving.per_user import Scored, by_group, user_means, write_per_user
from lightrec.serving.predictor import Predictor
from lightrec.storage import checkpoint
from lightrec.storage.folder import require_finished
from lightrec.support.limits import LARGEST_K

log = logging.getLogger(__name__)


def compare(
    runs: Sequence[str | Path],
    metrics: Sequence[str] = ("recall@20", "ndcg@20"),
    part: HeldOutPart = "test",
    *,
    test_path: Any = None,
    by: str | None = None,
    users_path: Any = None,
    per_user: str | Path | None = None,
    exact_ids: bool = False,
) -> pl.DataFrame:
    """Compare each run with the first, paired by user, and return a row for each metric and run.

    The columns are metric, run, model, users, value, difference, its 95% interval from low to high, and p, which is
    corrected by Holm's method for all the rows together. The first run has no difference, and a metric that is one
    number for all lists, such as `gini`, has no interval or p.

    Args:
        test_path: A table of later events. The models that serve are scored on it, whatever their logs and splits.
        by: Compare within groups too, named in the column group: `activity`, `popularity`, or a column about users.
        users_path: The file or frame with that column, if it is not a run's user table or log.
        per_user: A file to write each user's metrics to. It is as private as the runs.
        exact_ids: Whether that file, if it is CSV, keeps even the ids that a spreadsheet would run.
    """
    from lightrec.metrics.paired import holm  # slow to import

    require(not isinstance(runs, str) and len(runs) > 1, "Give two or more runs to compare.")
    require(part in HELD_OUT, f"The part must be validation or test, not {part}.")
    require(by or users_path is None, "A user table is read only for its groups. Name their column with --by.")
    for run in runs:
        require_finished(Path(run))
    wanted = named_metrics(metrics, runs)
    if test_path is None:
        require_one_split(runs, part)
        results = scored(runs, wanted, part)
    else:
        results = _scored_later(runs, wanted, test_path)
    groups = {"(all)": [of.values for of in results]} | (by_group(by, results, wanted, runs, users_path) if by else {})
    rows: list[dict[str, Any]] = []
    for name, (group, values) in product(wanted, groups.items()):
        users = max((len(of) for of in values[0].values() if of.dim()), default=len(results[0].users))
        for place, (run, result, by_user) in enumerate(zip(runs, results, values, strict=True)):
            row = {"metric": name, "group": group, "run": str(run), "model": result.model, "users": users}
            test = [float(by_user[name].mean()), *(_tested(by_user[name], values[0][name]) if place else [])]
            rows.append(row | dict(zip_longest(("value", "difference", "low", "high", "p"), test)))
    tested = [row for row in rows if row["p"] is not None]
    for row, p in zip(tested, holm([row["p"] for row in tested]), strict=True):
        row["p"] = p
    if per_user is not None:
        write_per_user(Path(per_user).expanduser(), results, runs, [test_path, users_path], exact_ids)
    return pl.DataFrame(rows, infer_schema_length=None).drop([] if by else "group")


def named_metrics(
    names: Sequence[str], runs: Sequence[str | Path], own: Sequence[Metric] = ()
) -> dict[str, tuple[Any, int]]:
    """Return each name's metric and K. A plugin has the settings of the first run that took it, or its defaults.

    Args:
        own: The extra metrics of fits that are still to come.
    """
    require(names, "Give one or more metrics.")
    installed: list[Any] = []
    known = dict(USER_MEANS)
    if any(name.lower().partition("@")[0] not in known for name in names):
        installed = [entry.plugin for entry in registry.installed() if entry.plugin.kind == "metric"]
        taken = [checkpoint.extra_metrics(checkpoint.read(run)[checkpoint.KEY]["settings"]) for run in reversed(runs)]
        known |= {metric.label: metric for metric in chain(installed, own, *taken)}
    wanted = {}
    for name in map(str.lower, names):
        match = re.fullmatch(r"(\w+)@([1-9]\d*)", name)
        if match is None or match[1] not in known:
            raise LightrecError(
                f"{name} is no metric that can be compared. Use {', '.join(known)}, with a K, as in recall@20. "
                "One of your own must be installed, or be among a fit's model.extra_metrics."
            )
        require(int(match[2]) <= LARGEST_K, f"The K of {name} is above the limit of {LARGEST_K:,}.")
        metric = known[match[1]]
        wanted[name] = metric() if metric in installed else metric, int(match[2])
    return wanted


def scored(runs: Sequence[str | Path], metrics: dict[str, tuple[Any, int]], part: HeldOutPart) -> list[Scored]:
    """Score runs of one split on the same evidence: if one cannot read the validation events, none is given them."""
    models = map(checkpoint.restore, runs if part == "test" else [])  # one at a time, to spare memory
    blind = {of.parts.encoder.display_name for of in models if is_blind_to_validation(of.parts.ranker(), of.dataset)}
    if blind:
        log.info("%s cannot read validation events, so no model is given them.", " and ".join(sorted(blind)))
    return [_scored(run, metrics, part, bool(blind)) for run in runs]


def _scored(run: str | Path, metrics: dict[str, tuple[Any, int]], part: HeldOutPart, as_trained: bool) -> Scored:
    saved, ks = checkpoint.restore(run), [max(k for _, k in metrics.values())]
    extra = [metric for metric, _ in metrics.values() if isinstance(metric, Metric)]
    evaluation = Evaluation.of(saved.parts.ranker(), saved.dataset, part, ks, extra, as_trained)
    by_user = {name: evaluation.by_user(metric.label, k) for name, (metric, k) in metrics.items()}
    (users, lists), graph = evaluation.lists(), saved.dataset.graph
    held_out = evaluation.held_out.take_rows(users).entries()
    ids, degrees = (
        pl.Series(saved.dataset.users.at(users)),
        (graph.user_degrees[users], graph.item_degrees[held_out[1]]),
    )
    return Scored(saved.parts.encoder.display_name, ids, by_user, lists, held_out, *degrees, as_trained)


def _scored_later(runs: Sequence[str | Path], metrics: dict[str, tuple[Any, int]], source: Any) -> list[Scored]:
    are_means = all(metric.label in USER_MEANS for metric, _ in metrics.values())
    require(are_means, f"On later events, use one of {', '.join(USER_MEANS)}.")
    later, k, results = LaterEvents(source, runs), max(k for _, k in metrics.values()), []
    for run, saved in zip(runs, later.saved, strict=True):
        log.info("%s %s.", run, later.unseen(saved.dataset))
        (lists, held_out), graph = later.lists(Predictor.of(saved.parts, saved.dataset), k), saved.dataset.graph
        # An unknown id has the row -1, and so the padding's degree of 0.
        activity = F.pad(graph.user_degrees, (0, 1))[graph.users.rows(later.users)]
        popularity = F.pad(graph.item_degrees, (0, 1))[graph.items.rows(later.edges["item"])]
        model, values = saved.parts.encoder.display_name, user_means(metrics, lists, held_out)
        results.append(Scored(model, later.users, values, lists, held_out, activity, popularity))
    return results


def _tested(values: torch.Tensor, baseline: torch.Tensor) -> Sequence[float]:
    from lightrec.metrics.paired import paired_difference

    return paired_difference(values, baseline) if values.dim() else [float(values - baseline)]


def require_one_split(runs: Sequence[str | Path], part: HeldOutPart) -> None:
    datasets = (checkpoint.dataset_of(checkpoint.read(run)) for run in runs)
    first = next(datasets)
    for run, dataset in zip(runs[1:], datasets, strict=True):
        require(
            (first.protocol == 1) == (dataset.protocol == 1),  # the later ones differ only in how they split
            f"{runs[0]} follows protocol {first.protocol} and {run} protocol {dataset.protocol}, so their metrics do "
            f"not compare. Fit the older one again, from its config.yaml.",
        )
        if cause := split_difference(first, dataset):
            raise LightrecError(
                f"{runs[0]} and {run} are on different splits, so their metrics do not compare: {cause}. "
                "Fit both on one log, with the same filters, split, shares and split_seed. "
                "--init-from may change a split too."
            )
    remedy = "Add --part validation." if first.edges["validation"].numel() else how_to_hold_out(part)
    require(first.edges[part].numel(), f"These runs have no {part} edges. {remedy}")


def split_difference(first: Dataset, second: Dataset) -> str | None:
    sizes = first.counts(), second.counts()
    same = {"users": first.users == second.users, "items": first.items == second.items}
    same |= {part: torch.equal(first.edges[part], second.edges[part]) for part in PARTS}
    for name in (name for name in same if not same[name]):
        noun, (one, other) = f"{name} edges" if name in PARTS else name, (size[name] for size in sizes)
        return f"they have other {noun}" + (f", {one:,} against {other:,}" if one != other else "")
    return None
