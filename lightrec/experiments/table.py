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
from lightrec.metrics.paired import LEVEL, holm, paired_difference
from lightrec.serving.comparison import named_metrics, require_one_split, scored
from lightrec.storage.checkpoint import REFIT
from lightrec.storage.folder import read_results
from lightrec.support.text import markdown_text, printable

Runs = dict[str, dict[str, list[Path]]]  # by data set and then by model, a run for each seed

# Control characters, which no label holds, stand for the marks until tabulate has escaped the labels.
_BOLD, _END, _BELOW, _SPREAD = "\x01\x02\x03\x04"
_MARKS = {
    "pipe": {_BOLD: "**", _END: "**", _BELOW: "†", _SPREAD: "±"},
    "latex_booktabs": {_BOLD: r"\textbf{", _END: "}", _BELOW: r"$^\dagger$", _SPREAD: r"$\pm$"},
}


def summary(runs: Runs, metrics: Sequence[str], part: HeldOutPart) -> pl.DataFrame:
    """Return a row for each data set, metric and model.

    `p` is that of a paired t-test against the best, over users, each with the mean of the seeds. The best is known
    only afterwards, so Holm's method corrects for every pair of models, in all columns together.
    """
    rows: dict[tuple[str, str, str], dict[str, Any]] = {}
    tests: dict[tuple[str, str, str, str], float] = {}
    for data, models in runs.items():
        everyone = list(itertools.chain(*models.values()))
        wanted = named_metrics(metrics, everyone)
        require_one_split(everyone, part)
        results = iter(scored(_final(everyone, part), wanted, part))
        by_seed = {model: [next(results).values for _ in seeds] for model, seeds in models.items()}
        for name, (metric, _) in wanted.items():
            values = {model: torch.stack([of[name] for of in seeds]) for model, seeds in by_seed.items()}
            for model, of in values.items():
                rows[data, name, model] = _row(of, models[model])
            means = [rows[data, name, model]["mean"] for model in models]
            for model, mean in zip(models, means, strict=True):
                rows[data, name, model]["is_best"] = mean == (max if metric.higher_is_better else min)(means)
            for (one, first), (other, second) in itertools.combinations(values.items(), 2):
                if first.dim() > 1:
                    tests[data, name, one, other] = paired_difference(first.mean(0), second.mean(0)).p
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
    seeds, rivals = table["seeds"][0], table.filter(~pl.col("is_best"))
    untested = printable(", ".join(rivals.filter(pl.col("p").is_null())["metric"].unique(maintain_order=True)))
    return (
        (f"The mean and standard deviation of {seeds} seeds. " if seeds > 1 else "One seed. ")
        + f"The best is bold, and a dagger marks a significantly worse one (paired t-tests, Holm, p < {LEVEL})."
        + (f" Not tested: {untested}." if untested else "")
    )


def _final(runs: list[Path], part: HeldOutPart) -> list[Path]:
    """Return the checkpoints to score, which are the refits only if a test file was given and every run has one."""
    are_refitted = all(read_results(run).get("refit", {}).get(part) for run in runs)
    return [run / REFIT for run in runs] if are_refitted else runs


def _row(values: torch.Tensor, runs: list[Path]) -> dict[str, Any]:
    """Summarise each seed's values, which are (seeds, users), or (seeds) for a metric that is one number."""
    means = values.reshape(len(runs), -1).mean(1)
    seconds = sum(read_results(run)["seconds"]["total"] for run in runs) / len(runs)
    spread = float(means.std()) if len(runs) > 1 else None
    return {"seeds": len(runs), "mean": float(means.mean()), "std": spread, "p": None, "seconds": seconds}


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
