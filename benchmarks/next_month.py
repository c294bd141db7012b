"""`default` on a shop's sales before a date, scored on what its returning customers bought in the month after.

LIGHTREC_DATA=... python benchmarks/next_month.py
"""

import argparse
import shutil
from pathlib import Path

import polars as pl

import lightrec
from lightrec.data.named.sets import SETS
from runs import fit, formatted, print_table

CUT = "2011-11-10"


def earlier_files(folder: Path) -> Path:
    """Copy the raw files of the days before the cut into a folder, and return it."""
    source = SETS["online-retail"]
    folder.mkdir(parents=True, exist_ok=True)
    for day in source.files["train"].locate(source.credit).iterdir():
        if day.name < CUT:
            shutil.copy(day, folder)
    return folder


def pairs(comparison: str) -> pl.DataFrame:
    where = f"InvoiceDate {comparison} '{CUT}'"
    dataset = lightrec.InteractionData(name="online-retail", where=where, split="none").dataset
    users, items = dataset.edges["train"]
    return pl.DataFrame({"user": dataset.users.at(users), "item": dataset.items.at(items)})


def recall(run: Path, wanted: pl.DataFrame) -> float:
    lists = lightrec.load(run).recommend(wanted["user"].unique().to_list(), k=20)
    is_hit = wanted.join(lists, on=["user", "item"], how="left").select("user", pl.col("rank").is_not_null())
    return is_hit.group_by("user").mean()["rank"].mean()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--folder", type=Path, default=Path("runs/next-month"))
    folder = parser.parse_args().folder
    before, log = pairs("<"), earlier_files(folder / "log")
    after = pairs(">=").join(before, on="user", how="semi")
    tasks = {
        "All purchases": (after, "auto", "buy-again"),
        "Items new to the customer": (after.join(before, on=["user", "item"], how="anti"), "false", "trending"),
    }
    rows = []
    for task, (wanted, repeats, baseline) in tasks.items():
        rival, ours = (
            fit(
                [f"--config={preset}", str(log), "--report=false", f"--data.repeats={repeats}"],
                folder / f"{preset}-{repeats}",
            )
            for preset in (baseline, "default")
        )
        recalls = [f"{formatted(recall(rival.folder, wanted))} (`{baseline}`)", formatted(recall(ours.folder, wanted))]
        rows.append([task, f"{wanted['user'].n_unique():,}", *recalls, f"{ours.results['seconds']['total']:.0f}"])
    print_table(["Recall@20", "Customers", "The baseline", "`default`", "Seconds"], rows)
