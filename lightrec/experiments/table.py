"""A paper's table: models by data sets, over seeds, with the best in bold and marks of significance."""

import itertools
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import polars as pl
import torch
from tabulate import tabulate

from lightrec.data.events import HeldOutPart
from lightrec.errors import counted
from lightrec.metrics.paired import LEVEL, holm, paired_difference
from lightrec.serving.comparison import named_metrics, require_one_split, scored
from lightrec.serving.per_user import Scored
from lightrec.storage.checkpoint import REFIT
from lightrec.storage.folder import read_results
from lightrec.support.text import markdown_text, printable

Runs = dict[str, dict[str, list[list[Path]]]]  # by data set, then by model, then by fold, a run for each seed

# Control characters, which no label holds, stand for the marks until tabulate has escaped the labels.
_BOLD, _END, _BELOW, _SPREAD = "\x01\x02\x03\x04"
_MARKS = {
    "pipe": {_BOLD: "**", _END: "**", _BELOW: "†", _SPREAD: "±"},
    "latex_booktabs": {_BOLD: r"\textbf{", _END: "}", _BELOW: r"$^\dagger$", _SPREAD: r"$\pm$"},
}


def summary(runs: Runs, metrics: Sequence[str], part: HeldOutPart) -> pl.DataFrame:
    """Return a row for each data set, metric and model.

    `p` is that of a paired t-test against the best, over users, each with the mean of the seeds and folds. The
    best is known only afterwards, so Holm's method corrects for every pair of models, in all columns together.
    """
    rows: dict[tuple[str, str, str], dict[str, Any]] = {}
    tests: dict[tuple[str, str, str, str], float] = {}
    for data, models in runs.items():
        wanted = named_metrics(metrics, [run for folds in models.values() for run in folds[0]])
        results: dict[str, list[Scored]] = {model: [] for model in models}
        for fold in zip(*models.values(), strict=True):
            require_one_split(everyone := list(itertools.chain(*fold)), part)
            in_order = iter(scored(_final(everyone, part), wanted, part))
            for model, seeds in zip(models, fold, strict=True):
                results[model] += itertools.islice(in_order, len(seeds))
        for name, (metric, _) in wanted.items():
            for model, folds in models.items():
                rows[data, name, model] = _row([of.values[name] for of in results[model]], folds)
                rows[data, name, model]["as_trained"] = results[model][0].as_trained
            means = [rows[data, name, model]["mean"] for model in models]
            for model, mean in zip(models, means, strict=True):
                rows[data, name, model]["is_best"] = mean == (max if metric.higher_is_better else min)(means)
            values = {model: _by_user(of, name) for model, of in results.items() if of[0].values[name].dim()}
            for (one, first), (other, second) in itertools.combinations(values.items(), 2):
                tests[data, name, one, other] = paired_difference(first, second).p
    for (data, name, *pair), p in zip(tests, holm(list(tests.values())), strict=True):
        for row, rival in itertools.permutations(rows[data, name, model] for model in pair):
            if rival["is_best"] and not row["is_best"]:
                row["p"] = p
    keys = ("data", "metric", "model")
    return pl.DataFrame(
        [dict(zip(keys, key, strict=True)) | row for key, row in rows.items()],
        schema_overrides={"std": pl.Float64, "p": pl.Float64},
    )


def as_markdown(table: pl.DataFrame) -> str:
    escaped = table.with_columns(pl.Series(of, map(markdown_text, table[of])) for of in ("data", "model"))
    return f"{_rendered(escaped, 'pipe')}\n{_legend(table)}\n"


def as_latex(table: pl.DataFrame) -> str:
    return f"{_rendered(table, 'latex_booktabs')}% {_legend(table)}\n"


def _legend(table: pl.DataFrame) -> str:
    rivals, (seeds, folds) = table.filter(~pl.col("is_best")), table.select("seeds", "folds").row(0)
    untested = printable(", ".join(rivals.filter(pl.col("p").is_null())["metric"].unique(maintain_order=True)))
    runs = counted(seeds, "seed") + f" in each of {folds} folds" * (folds > 1)
    sentences = [f"The mean and standard deviation of {runs}." if seeds * folds > 1 else "One seed."]
    if "trials" in table:
        untuned = printable(", ".join(table.filter(trials=0)["model"].unique(maintain_order=True)))
        but = f", but for {untuned}" if untuned else ""
        trials = counted(table.select(pl.max("trials")).item(), "trial")
        sentences.append(f"Each model is the best of {trials} on validation edges{but}.")
    if len(blind := table.filter("as_trained")["data"].unique(maintain_order=True)):
        where = f" on {printable(', '.join(blind))}" if table["data"].n_unique() > 1 else ""
        sentences.append(f"No model is given the validation events at the test{where}, since one cannot read them.")
    sentences.append(
        f"The best is bold, and a dagger marks a significantly worse one (paired t-tests, Holm, p < {LEVEL})."
    )
    return " ".join([*sentences, *([f"Not tested: {untested}."] if untested else [])])


def _final(runs: list[Path], part: HeldOutPart) -> list[Path]:
    """Return the checkpoints to score, which are the refits only if a test file was given and every run has one."""
    are_refitted = all(read_results(run).get("refit", {}).get(part) for run in runs)
    return [run / REFIT for run in runs] if are_refitted else runs


def _row(values: list[torch.Tensor], folds: list[list[Path]]) -> dict[str, Any]:
    """Summarise each run's values, which are (users), or one number for a metric that is no mean over them."""
    means, runs = torch.stack([of.mean() for of in values]), list(itertools.chain(*folds))
    seconds = sum(read_results(run)["seconds"]["total"] for run in runs) / len(runs)
    spread = float(means.std()) if len(runs) > 1 else None
    counts = {"seeds": len(folds[0]), "folds": len(folds)}
    return {**counts, "mean": float(means.mean()), "std": spread, "p": None, "seconds": seconds}


def _by_user(results: list[Scored], name: str) -> torch.Tensor:
    """Return each user's mean over the runs, since a user who is scored in several folds is still one sample."""
    rows = pl.concat(pl.DataFrame({"user": of.users, "value": of.values[name].numpy()}) for of in results)
    return rows.group_by("user", maintain_order=True).mean()["value"].to_torch()


def _rendered(table: pl.DataFrame, style: str) -> str:
    columns = {"Model": list(map(printable, table["model"].unique(maintain_order=True)))}
    for (data,), of_data in table.group_by("data", maintain_order=True):
        prefix = f"{printable(str(data))}, " if data else ""
        for (metric,), cells in of_data.group_by("metric", maintain_order=True):
            columns[f"{prefix}{metric}"] = list(map(_cell, cells.iter_rows(named=True)))
        columns[f"{prefix}seconds"] = [f"{seconds:,.0f}" for seconds in cells["seconds"]]
    text = tabulate(columns, "keys", style, disable_numparse=True)
    return re.sub("[\x01-\x04]", lambda mark: _MARKS[style][mark[0]], text) + "\n"


def _cell(row: dict[str, Any]) -> str:
    mean = f"{_BOLD}{row['mean']:.4f}{_END}" if row["is_best"] else f"{row['mean']:.4f}"
    spread = "" if row["std"] is None else f" {_SPREAD} {row['std']:.4f}"
    return mean + spread + (_BELOW if row["p"] is not None and row["p"] < LEVEL else "")
