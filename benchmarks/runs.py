"""What the accuracy benchmarks share: fits that are done once, and carry on after an interruption."""

import json
import os
import shutil
import subprocess
import sys
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import polars as pl


@dataclass(frozen=True)
class Fitted:
    results: dict[str, Any]
    curves: pl.DataFrame
    peak_bytes: int


def fit(arguments: Sequence[str], folder: Path) -> Fitted:
    """Run `lightrec fit` in a process of its own, unless `folder` already holds its results."""
    peak = folder / "peak_bytes.txt"
    if not peak.exists():
        if (folder / "last.ckpt").exists():
            arguments = ["--resume", str(folder)]
        else:
            shutil.rmtree(folder, ignore_errors=True)  # cut off within its first epoch
            arguments = [*arguments, "--out", str(folder)]
        print("lightrec fit", *arguments, file=sys.stderr, flush=True)
        process = subprocess.Popen([sys.executable, "-m", "lightrec", "fit", *arguments], stdout=sys.stderr)
        _, status, usage = os.wait4(process.pid, 0)
        if status:
            sys.exit(f"The fit in {folder} failed. Run this command again to carry on.")
        peak.write_text(str(usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)))
    results = json.loads((folder / "results.json").read_text())
    return Fitted(results, pl.read_csv(folder / "metrics.csv", infer_schema_length=None), int(peak.read_text()))


def edge_frames(name: str) -> dict[str, pl.DataFrame]:
    """The user and item ids of each part of a named set, as it is split by default."""
    from lightrec import InteractionData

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
    for cells in (header, ["---"] * len(header), *rows):
        print("|", " | ".join(cells), "|")


def figure(value: float) -> str:
    return f"{value:.4f}".removeprefix("0")
