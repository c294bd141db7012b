"""`default` from a CSV file to every user's list, on synthetic logs of 1, 10 and 100 million events."""

import argparse
import json
import shutil
from pathlib import Path

import polars as pl

from runs import blend_weights, formatted, measured, print_table
from synthetic import is_planted, write_planted


def row(millions: int, folder: Path) -> list[str]:
    events, run, lists = millions * 10**6, folder / f"run-{millions}", folder / f"lists-{millions}.parquet"
    log = write_planted(folder / f"{millions}.csv", events)
    shutil.rmtree(run, ignore_errors=True)
    fit, ranking = measured(["fit", log, "--out", run]), measured(["recommend", run, "--output", lists])
    results = json.loads((run / "results.json").read_text())
    planted = pl.scan_parquet(lists).select(is_planted(events).mean()).collect(engine="streaming").item()
    return [
        f"{millions} million",
        *(text for cost in (fit, ranking) for text in (f"{cost.seconds:,.0f}", f"{cost.peak_bytes / 1e9:.1f}")),
        f"{formatted(results['test']['recall@20'])} ({formatted(results['strongest_baseline']['value'])})",
        f"{planted:.0%}",
        blend_weights(results),
    ]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--millions", nargs="+", type=int, default=[1, 10, 100])
    parser.add_argument("--folder", type=Path, default=Path("runs/scale"))
    options = parser.parse_args()
    header = ["Events", "Fit, s", "GB", "All lists, s", "GB", "Recall@20 (baseline)", "Planted", "Weights"]
    print_table(header, (row(millions, options.folder.absolute()) for millions in options.millions))
