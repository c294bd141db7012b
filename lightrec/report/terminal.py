"""Metrics as terminal tables."""

import shlex
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from rich import box
from rich.console import Console
from rich.table import Table

from lightrec.data.events import HELD_OUT
from lightrec.metrics.evaluation import USER_MEANS
from lightrec.parts import Parts
from lightrec.ranking.validation import FitSummary
from lightrec.report.results import KINDS, NO_HISTORIES, strongest_baseline


def print_metrics(columns: dict[str, dict[str, float]]) -> None:
    """Print a row for each metric and a column for each heading that has values."""
    columns = {heading: values for heading, values in columns.items() if values}
    table = Table("", box=box.SIMPLE_HEAD)
    for heading in columns:
        table.add_column(heading, justify="right")
    for name in dict.fromkeys(name for values in columns.values() for name in values):
        table.add_row(name, *(f"{values[name]:.4f}" if name in values else "" for values in columns.values()))
    Console(markup=False, highlight=False).print(table)


def print_results(results: dict[str, Any], parts: Parts, monitor: str, run: Path) -> None:
    """Print the close of a fit: how the model compares with the baselines, and what was chosen."""
    model = parts.encoder.display_name
    for unscored in results.get("unscored", ()):
        print(NO_HISTORIES.format(unscored))
    part = "test" if results["test"] else "validation"
    if results[part]:
        is_accuracy = monitor.partition("@")[0] in USER_MEANS
        _print_comparison(results, model, part, monitor if is_accuracy else results["strongest_baseline"]["metric"])
        for sampled, count in results.get("scored_users", {}).items():
            command = "test" if sampled == "test" else "validate"
            print(f"The {sampled} scores are of a sample of {count:,} users. `lightrec {command}` scores them all.")
        if part == "validation":
            print("These edges also chose the epoch and any open settings, so they flatter the model.")
    elif "unscored" not in results:
        print("No edges were held out, so there is nothing to score. To hold some out, add --data.split random.")
    if choice := results.get("choice"):
        _print_choice(choice, results.get("choice_sample"))
    for row, values in results.get("choice_of_parts", {}).items():
        print(f"{row}:", _listed(values))
    unnamed = ["signals"]
    if parts.reranker is not None and not parts.reranker.reorders:
        name = type(parts.reranker).__name__
        print(f"The reranker {name} and its signals were dropped: they gained nothing, or lacked users or time.")
        unnamed.append("reranker")
    if parts.learns:
        named = (f"{kind} {type(part).__name__}" for kind, part in parts.modules().items() if kind not in unnamed)
        print(f"Parts: {', '.join(named)}.")
    epochs, seconds = results["epochs"], results["seconds"]
    kept = f"Kept epoch {epochs['best']} of {epochs['trained']}; " if parts.learns else ""
    print(f"{kept}{seconds['train']:.1f} s of training, {seconds['total']:.1f} s in all.")
    if "refit" in results:
        print(f"Refitted on the whole log, {results['refit']['train']:,} edges, which recommendations will use.")
    print(f"Saved in {run}. Next: lightrec recommend {shlex.quote(str(run))}")


def _print_comparison(results: dict[str, Any], model: str, part: str, metric: str) -> None:
    rival = strongest_baseline(results, part, metric)
    labels = {name: "popularity" if name == "popular" else name for name in results["baselines"]}
    rankers = {model: results, labels[rival["name"]]: results["baselines"][rival["name"]]}
    columns = {f"{held_out}\n{name}": of[held_out] for held_out in HELD_OUT for name, of in rankers.items()}
    print_metrics({**columns, "test\nrefitted": results.get("refit", {}).get("test", {})})
    everyone = {model: results, **{labels[name]: of for name, of in results["baselines"].items()}}
    for kinds in (kinds for kinds in KINDS if kinds.keys() <= results.keys()):
        groups = {heading: {name: of[kind] for name, of in everyone.items()} for kind, heading in kinds.items()}
        print_metrics(
            {
                f"{part} {metric}\n{heading}": {name: of[part][metric] for name, of in group.items() if of[part]}
                for heading, group in {"all items": everyone, **groups}.items()
            }
        )
    if results.get("among_new_items", {}).get(part):
        headings = {"old_items": "old items", "new_items": "new items", "among_new_items": "new, ranked alone"}
        print_metrics(
            {
                heading: {f"{part} {metric}": results[kind][part][metric]}
                for kind, heading in headings.items()
                if results[kind][part]
            }
        )
    ours, name = results[part][metric], labels[rival["name"]]
    if rival["lead"] < 0:
        print(f"{model} loses to the baseline {name}: its {part} {metric} is {ours:.4f} against {rival['value']:.4f}.")
        return
    if rival["value"] and rival["name"] != "popular":
        relation = f"is {ours / rival['value']:.2f} times" if rival["lead"] else "equals"
        print(f"{model}'s {part} {metric} {relation} that of {name}, the strongest baseline.")
    if popular := results["baselines"]["popular"][part][metric]:
        print(f"{model}'s {part} {metric} is {ours / popular:.2f} times popularity's.")


def _print_choice(choice: FitSummary, sample: int | None) -> None:
    """Print what was chosen. Rows with the same columns, such as a blend's weights, make one table."""
    print(
        "Validation edges chose these" + (f", and score them here on a sample of {sample:,} users:" if sample else ":")
    )
    for names in dict.fromkeys(tuple(row) for row in choice.values()):
        rows = {label: row for label, row in choice.items() if tuple(row) == names}
        if list(rows) == ["settings"]:  # such as a half-life of minutes, which four decimals would show as 0
            print(_listed(rows["settings"]))
            continue
        print_metrics({name: {label: row[name] for label, row in rows.items()} for name in names})


def _listed(values: Mapping[str, float]) -> str:
    return ", ".join(f"{name} {value:g}" for name, value in values.items())
