"""The memory that `content` needs for a million titled items, of which a synthetic log has sold a tenth.

python benchmarks/large_catalog.py
"""

import argparse
import resource
from pathlib import Path

import numpy as np
import polars as pl

import lightrec
from runs import fit, peak_bytes
from synthetic import write_log
from timing import timed

ITEMS, WORDS, TASTES = 10**6, 100_000, 100


def write_catalog(path: Path) -> Path:
    """A title has a word for its item's taste, and five that follow Zipf's law."""
    words = np.random.default_rng(0).zipf(1.1, (5, ITEMS)) % WORDS
    parts = [pl.format("taste{}", pl.col("item") % TASTES), *(pl.format("word{}", pl.Series(of)) for of in words)]
    pl.select(item=pl.int_range(ITEMS)).with_columns(title=pl.concat_str(parts, separator=" ")).write_csv(path)
    return path


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--folder", type=Path, default=Path("runs/large-catalog"))
    folder = parser.parse_args().folder.absolute()
    log = write_log(folder / "log.csv", 400_000, 10_000, ITEMS // 10, TASTES, 0.8, 0.5)
    data = [f"--data.path={log}", f"--data.items_path={write_catalog(folder / 'items.csv')}", "--data.split=none"]
    fitted = fit(["--config=content", *data, "--report=false"], folder / "run")
    run = lightrec.load(fitted.folder)
    seconds = timed(lambda: run.recommend("0", 20), 10)
    peak = peak_bytes(resource.getrusage(resource.RUSAGE_SELF))
    print(f"The fit peaks at {fitted.peak_bytes / 1e9:.1f} GB, and recommending at {peak / 1e9:.1f} GB.")
    print(f"One user's list takes {1000 * seconds:.0f} ms.")
