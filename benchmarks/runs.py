"""What the accuracy benchmarks share: fits that are done once, and carry on after an interruption."""

import itertools
import json
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import polars as pl
import yaml

from lightrec import InteractionData
from lightrec.cli import main
from lightrec.training.config.presets import presets


@dataclass(frozen=True)
class Fitted:
    """`peak_bytes` is that of the process that finished the fit."""

    folder: Path
    results: dict[str, Any]
    curves: pl.DataFrame
    peak_bytes: int


def fit(arguments: Sequence[str], folder: Path) -> Fitted:
    """Run `lightrec fit` in a process of its own, unless `folder` already holds its results."""
    peak, recipe = folder / "peak_bytes.txt", folder.with_name(f"{folder.name}.recipe")
    settings = json.dumps([_contents(argument) for argument in arguments])
    if folder.exists() and recipe.exists() and recipe.read_text() != settings:
        sys.exit(f"{folder} was fitted with other settings. Delete it, and run this command again.")
    folder.parent.mkdir(parents=True, exist_ok=True)
    recipe.write_text(settings)
    if not peak.exists():
        if (folder / "last.ckpt").exists():
            arguments = ["--resume", str(folder)]
        else:
            shutil.rmtree(folder, ignore_errors=True)  # cut off within its first epoch
            arguments = [*arguments, "--out", str(folder)]
        print("lightrec fit", *arguments, file=sys.stderr, flush=True)
        peak.write_text(str(measured(["fit", *arguments]).peak_bytes))
    results = json.loads((folder / "results.json").read_text())
    return Fitted(folder, results, pl.read_csv(folder / "metrics.csv", infer_schema_length=None), int(peak.read_text()))


class Cost(NamedTuple):
    seconds: float
    processor_seconds: float
    peak_bytes: int


def measured(arguments: Sequence[Any], source: Path | None = None) -> Cost:
    """Run `lightrec` from start to exit with no prepared log at hand, from the package in `source` if one is given."""
    with tempfile.TemporaryDirectory() as cache:
        command, start = [sys.executable, "-m", "lightrec", *map(str, arguments)], time.perf_counter()
        process = subprocess.Popen(command, stdout=sys.stderr, cwd=source, env=os.environ | {"LIGHTREC_CACHE": cache})
        _, status, usage = os.wait4(process.pid, 0)
        if status:
            sys.exit(f"lightrec {arguments[0]} failed. Once that is mended, run this command again.")
        peak_bytes = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)
        return Cost(time.perf_counter() - start, usage.ru_utime + usage.ru_stime, peak_bytes)


def python(*arguments: str) -> str:
    return subprocess.run([sys.executable, *arguments], capture_output=True, check=True).stdout.decode()


def table(models: dict[str, list[str | dict[str, Any]]], flags: Sequence[str], folder: Path) -> pl.DataFrame:
    """Run `lightrec table`, and return its rows. A model is a list of presets and of dicts of config keys."""
    (configs := folder / "configs").mkdir(parents=True, exist_ok=True)

    def named(label: str, config: str | dict[str, Any]) -> str:
        if isinstance(config, str):
            return config
        (file := configs / f"{label}.yaml").write_text(json.dumps(config))
        return str(file)

    entries = [f"{label}={'+'.join(named(label, of) for of in model if of)}" for label, model in models.items()]
    if status := main(["table", "--models", *entries, *flags, f"--out={folder / 'table'}"]):
        sys.exit(status)
    return pl.read_csv(folder / "table/table.csv")


def _contents(argument: str) -> Any:
    """A preset's settings in place of its name, so that an edited recipe is noticed."""
    preset = presets().get(argument.removeprefix("--config="))
    return yaml.safe_load(preset.read_text()) if preset else argument


def edge_frames(name: str) -> dict[str, pl.DataFrame]:
    """The user and item ids of each part of a named set, as it is split by default."""
    dataset = InteractionData(name=name).dataset
    return {
        part: pl.DataFrame({"user": dataset.users.at(users), "item": dataset.items.at(items)})
        for part, (users, items) in dataset.edges.items()
    }


def as_arguments(parts: dict[str, pl.DataFrame], folder: Path) -> list[str]:
    """Save these parts, and return the flags that fit on them as a given split."""
    folder.mkdir(parents=True, exist_ok=True)
    keys = {"train": "path", "validation": "validation_path", "test": "test_path"}
    for part, edges in parts.items():
        edges.write_parquet(folder / f"{part}.parquet")
    return ["--data.split=none", *(f"--data.{keys[part]}={folder / part}.parquet" for part in parts)]


def print_table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    """As Markdown."""
    for cells in itertools.chain([header, ["---"] * len(header)], rows):
        print("|", " | ".join(cells), "|", flush=True)


def formatted(value: float) -> str:
    return f"{value:.4f}".removeprefix("0")


def blend_weights(results: dict[str, Any]) -> str:
    return ", ".join(f"{part} {of['weight']:.1f}" for part, of in results["choice"].items() if of["weight"])


def mean_and_spread(values: Sequence[float]) -> str:
    """The spread is the standard deviation."""
    return formatted(statistics.mean(values)) + (f" ± {formatted(statistics.stdev(values))}" if len(values) > 1 else "")
