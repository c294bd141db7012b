"""One user's top 20 from a loaded run, beside a bare NumPy product and `argpartition` on its exported vectors.

python benchmarks/one_user.py RUN
"""

import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
import polars as pl

import lightrec
from timing import medians

CALLS = 300

if __name__ == "__main__":
    run = lightrec.load(sys.argv[1])
    with tempfile.TemporaryDirectory() as folder:
        run.export(folder)
        users, items = (np.load(Path(folder, f"{side}.npy")) for side in ("users", "items"))
        ids = pl.read_parquet(Path(folder, "users.parquet"))["user"].to_list()
    rows = np.random.default_rng(0).integers(len(ids), size=CALLS).tolist()

    def timer(call: Callable[[int], object]) -> Callable[[], float]:
        def seconds_per_call() -> float:
            time.sleep(0.3)  # until the other library's threads have stopped spinning
            start = time.perf_counter()
            for row in rows:
                call(row)
            return (time.perf_counter() - start) / CALLS

        return seconds_per_call

    timers = {
        "NumPy": timer(lambda row: np.argpartition(items @ users[row], -20)[-20:]),
        "lightrec": timer(lambda row: run.recommend([ids[row]], k=20)),
    }
    seconds = medians(timers, rounds=7)
    for name, value in seconds.items():
        print(f"{name:10}{value * 1e6:6.0f} µs {value / seconds['NumPy']:5.1f}")
