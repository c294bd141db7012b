"""Models of views, carts and purchases on Taobao, each scored on the set's own test file.

python benchmarks taobao [--fits default ...]
"""

import argparse
from pathlib import Path

import polars as pl

from lightrec import InteractionData
from runs import fit, formatted, print_table

FITS = ["recently-viewed", "taobao/lightgcn", "taobao/cascade", "default", "taobao/best"]


def shuffled_files(folder: Path) -> list[str]:
    """Write all training events to one file in a random order, and return the flags that name it and the test file."""
    dataset = InteractionData(name="taobao", split="none").dataset

    def frame(users, items) -> pl.DataFrame:
        return pl.DataFrame({"user": dataset.users.at(users), "item": dataset.items.at(items)})

    events = [frame(*dataset.graph.of_type(name).edges).with_columns(event=pl.lit(name)) for name in dataset.types]
    folder.mkdir(parents=True, exist_ok=True)
    pl.concat(events).sample(fraction=1, shuffle=True, seed=0).write_csv(folder / "log.csv")
    frame(*dataset.edges["test"]).write_csv(folder / "test.csv")
    return [f"--data.path={folder / 'log.csv'}", f"--data.test_path={folder / 'test.csv'}", "--refit=false"]


def row(name: str, folder: Path) -> list[str]:
    log = shuffled_files(folder) if name == "default" else ["--data.name=taobao"]
    results = fit([f"--config={name}", *log], folder / name.replace("/", "-")).results
    test = results.get("refit", results)["test"]
    by_touch = (results[kind]["test"]["hit_rate@10"] for kind in ("touched", "untouched"))
    metrics = map(formatted, (test["hit_rate@10"], test["ndcg@10"], *by_touch))
    return [f"`{name}`", *metrics, f"{results['seconds']['total'] / 60:.1f}"]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--fits", nargs="+", choices=FITS, default=FITS)
    parser.add_argument("--folder", type=Path, default=Path("runs/taobao"))
    options = parser.parse_args()
    rows = [row(name, options.folder.absolute()) for name in options.fits]
    print_table(["Fit", "HR@10", "nDCG@10", "HR@10, touched", "HR@10, untouched", "Minutes"], rows)
