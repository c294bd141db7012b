"""The epochs that `--init-from` saves, when yesterday's log lacked a twentieth of today's training edges.

LIGHTREC_DATA=... python benchmarks/warm_start.py [--sets gowalla ...]

What yesterday lacked is a fiftieth of the users, a hundredth of the items, and a fiftieth of the other edges.
"""

import argparse
from pathlib import Path

import polars as pl

from runs import Fitted, as_arguments, edge_frames, fit, formatted, print_table

RECALL = "validation/recall@20"
SETS = {"movielens-small": [], "gowalla": ["--model.encoder.float16=true", "--stopping.patience=5"]}


def yesterdays(parts: dict[str, pl.DataFrame]) -> dict[str, pl.DataFrame]:
    train = parts["train"].sample(fraction=0.98, seed=0)
    for role, share in {"user": 0.98, "item": 0.99}.items():
        train = train.join(train.select(role).unique().sort(role).sample(fraction=share, seed=0), on=role)
    return {"train": train, "validation": parts["validation"].join(train, on="user", how="semi")}


def epochs_to(recall: float, fitted: Fitted) -> str:
    reached = fitted.curves.filter(pl.col(RECALL) >= recall)["epoch"]
    return str(reached[0]) if len(reached) else "never"


def row(name: str, folder: Path) -> list[str]:
    parts, recipe = edge_frames(name), ["--config=lightgcn-dns", *SETS[name]]
    fit([*recipe, *as_arguments(yesterdays(parts), folder / "yesterdays-log")], folder / "yesterday")
    today = [*recipe, *as_arguments(parts, folder / "todays-log")]
    fits = fit(today, folder / "cold"), fit([*today, f"--init-from={folder / 'yesterday'}"], folder / "warm")
    goal = 0.99 * fits[0].curves[RECALL].max()
    tests = (formatted(fitted.results["test"]["recall@20"]) for fitted in fits)
    return [name, *(epochs_to(goal, fitted) for fitted in fits), *tests]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sets", nargs="+", choices=SETS, default=list(SETS))
    parser.add_argument("--folder", type=Path, default=Path("runs/warm-start"))
    options = parser.parse_args()
    rows = [row(name, options.folder / name) for name in options.sets]
    print_table(["Set", "Epochs afresh", "With --init-from", "Test Recall@20 afresh", "With --init-from"], rows)
