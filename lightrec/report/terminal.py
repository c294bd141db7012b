"""Metrics as terminal tables."""

import shlex
from pathlib import Path
from typing import Any

from rich import box
from rich.console import Console
from rich.table import Table

from lightrec.parts import Parts


def print_metrics(columns: dict[str, dict[str, float]]) -> None:
    """A row per metric and a column per heading. Columns without values are left out."""
    columns = {heading: values for heading, values in columns.items() if values}
    if not columns:
        print("No edges were held out, so there is nothing to score. To hold some out, add --data.split random.")
        return
    table = Table("", box=box.SIMPLE_HEAD)
    for heading in columns:
        table.add_column(heading, justify="right")
    for name in dict.fromkeys(name for values in columns.values() for name in values):
        table.add_row(name, *(f"{values[name]:.4f}" if name in values else "" for values in columns.values()))
    Console(markup=False, highlight=False).print(table)


def print_results(results: dict[str, Any], parts: Parts, metric: str, run: Path) -> None:
    """The close of a fit."""
    model = type(parts.encoder).__name__
    rankers = {model: results, "popularity": results["popular"]}
    columns = {f"{part}\n{name}": of[part] for part in ("validation", "test") for name, of in rankers.items()}
    print_metrics({**columns, "test\nrefitted": results.get("refit", {}).get("test", {})})
    part = "test" if results["test"] else "validation"
    if baseline := results["popular"][part].get(metric):
        print(f"{model}'s {part} {metric} is {results[part][metric] / baseline:.2f} times popularity's.")
    if choice := results.get("choice"):
        print(
            "Validation edges chose these weights, for the best lists of 100. Each part's own score stands beside them:"
        )
        names = dict.fromkeys(name for row in choice.values() for name in row)
        print_metrics({name: {part: row[name] for part, row in choice.items() if name in row} for name in names})
    if parts.learns:
        print("Parts:", ", ".join(f"{kind} {type(part).__name__}" for kind, part in parts.modules().items()) + ".")
    epochs, seconds = results["epochs"], results["seconds"]
    kept = f"Kept epoch {epochs['best']} of {epochs['trained']}; " if parts.learns else ""
    print(f"{kept}{seconds['train']:.1f} s of training, {seconds['total']:.1f} s in all.")
    if "refit" in results:
        print(f"Refitted on the whole log, {results['refit']['train']:,} edges, which recommendations will use.")
    print(f"Saved in {run}. Next: lightrec recommend {shlex.quote(str(run))}")
