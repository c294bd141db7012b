"""One user's top 20 from `default`, beside the same from an MF, and as the catalogue grows tenfold and again."""

import argparse
from functools import partial
from pathlib import Path

from runs import fit, print_table, python
from synthetic import write_log
from timing import medians, timed

CALLS = """
import sys, time, lightrec
run = lightrec.load(sys.argv[1])
for users in (range(1, 30), range(1, 601)):
    start = time.perf_counter()
    for user in users:
        run.recommend([str(user)], k=20)
print((time.perf_counter() - start) / len(users))
"""


def synthetic(items: int, folder: Path) -> tuple[str, Path]:
    """Fit `default` on three edges an item, and return a label and the run."""
    log = write_log(folder / f"{items}.csv", 3 * items, items // 10, items, items // 1000, 0.8, 0.2)
    flags = [f"--data.path={log}", "--refit=false", "--report=false"]
    fitted = fit(flags, folder / str(items))
    return f"`default`, {fitted.results['data']['items']:,} items", fitted.folder


def per_list(run: Path) -> float:
    return float(python("-c", CALLS, str(run)))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--items", nargs="*", type=int, default=[32_000, 320_000, 3_200_000])
    parser.add_argument("--folder", type=Path, default=Path("runs/one-user"))
    options = parser.parse_args()
    folder, films = options.folder.absolute(), ["--data.name=movielens-small", "--report=false"]
    runs = {
        "An MF, on MovieLens": fit([*films, "--config=mf", "--trainer.max_epochs=1"], folder / "mf").folder,
        "`default`, on MovieLens": fit(films, folder / "default").folder,
        **dict(synthetic(items, folder) for items in options.items),
    }
    cold = ["-m", "lightrec", "recommend", str(folder / "default"), "--user=1"]
    timers = {name: partial(per_list, run) for name, run in runs.items()} | {
        "Importing torch and polars": partial(timed, lambda: python("-c", "import torch, polars")),
        "A cold `recommend --user`": partial(timed, lambda: python(*cold)),
    }
    print_table(["Work", "ms"], ([name, f"{1000 * value:,.2f}"] for name, value in medians(timers, rounds=3).items()))
