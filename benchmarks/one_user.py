"""One user's top 20 from a run, beside the same from an MF, and a cold command beside its imports.

python benchmarks one_user RUN TITLES

RUN is `default` on movielens-small, and TITLES is its movies.csv.
"""

import sys
import tempfile
from functools import partial
from pathlib import Path

from runs import print_table, python
from timing import medians, timed

CALLS = """
import sys, time, lightrec
run, titles = lightrec.load(sys.argv[1]), {"item_names": sys.argv[2]} if sys.argv[2:] else {}
for users in (range(1, 30), range(1, 601)):
    start = time.perf_counter()
    for user in users:
        run.recommend([str(user)], k=20, **titles)
print((time.perf_counter() - start) / len(users))
"""


if __name__ == "__main__":
    run, titles = (str(Path(path).absolute()) for path in sys.argv[1:])
    with tempfile.TemporaryDirectory() as folder:
        fit = f"-m lightrec fit --config=mf --data.name=movielens-small --trainer.max_epochs=1 --out={folder}"
        python(*fit.split(), "--report=false")
        timers = {
            "An MF": lambda: float(python("-c", CALLS, folder)),
            "The run, with titles": lambda: float(python("-c", CALLS, run, titles)),
            "Importing torch and polars": partial(timed, lambda: python("-c", "import torch, polars")),
            "A cold `recommend --user`": partial(timed, lambda: python("-m", "lightrec", "recommend", run, "--user=1")),
        }
        seconds = medians(timers, rounds=3)
    print_table(["Work", "ms"], ([name, f"{1000 * value:,.2f}"] for name, value in seconds.items()))
