"""Lists from `--history` for a tenth of the users, held out of training, beside their lists when they are trained on.

python benchmarks new_users [--sets gowalla ...]
"""

import argparse
from pathlib import Path

import polars as pl

import lightrec
from runs import as_arguments, edge_frames, fit, formatted, print_table

PRESETS = ("lightgcn-dns", "mf")
SETS = {"movielens-small": [], "gowalla": ["--trainer.check_val_every_n_epoch=3", "--stopping.patience=2"]}


def recall(lists: pl.DataFrame, seen: pl.DataFrame, test: pl.DataFrame) -> float:
    """At 20, once the items in `seen` are taken out of the lists."""
    top = lists.join(seen, on=["user", "item"], how="anti").filter(pl.col("rank").rank().over("user") <= 20)
    hits = test.join(top, on=["user", "item"], how="left")
    return hits.group_by("user").agg(pl.col("rank").is_not_null().mean())["rank"].mean()


def rows(name: str, folder: Path) -> list[list[str]]:
    parts = edge_frames(name)
    new_users = parts["test"].select("user").unique().sort("user").sample(fraction=0.1, seed=0)
    theirs = {part: edges.join(new_users, on="user") for part, edges in parts.items()}
    longer = 20 + theirs["validation"]["user"].value_counts()["count"].max()
    others = {part: edges.join(new_users, on="user", how="anti") for part, edges in parts.items()}
    trials = {"all": (parts, {"users": new_users["user"]}), "others": (others, {"history": theirs["train"]})}
    table = []
    for preset in PRESETS:
        recalls = []
        for who, (log, asked) in trials.items():
            run = folder / f"{preset}-{who}"
            fit([f"--config={preset}", *SETS[name], *as_arguments(log, folder / f"log-of-{who}")], run)
            lists = lightrec.load(run).recommend(k=longer, **asked)
            recalls.append(recall(lists, theirs["validation"], theirs["test"]))
        table.append([name, f"`{preset}`", *map(formatted, recalls), f"{recalls[1] / recalls[0]:.0%}"])
    return table


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sets", nargs="+", choices=SETS, default=list(SETS))
    parser.add_argument("--folder", type=Path, default=Path("runs/new-users"))
    options = parser.parse_args()
    table = [row for name in options.sets for row in rows(name, options.folder / name)]
    print_table(["Set", "Preset", "Trained on", "From the history", "Share"], table)
