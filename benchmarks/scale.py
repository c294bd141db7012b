"""Loading, a step, evaluation and peak memory, on synthetic logs of 1, 10 and 30 million edges.

python benchmarks/scale.py [--millions 1 10]
"""

import argparse
import multiprocessing
import resource
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any

from lightrec.metrics.evaluation import Evaluation
from runs import peak_bytes, print_table
from synthetic import write_log
from timing import quiet_fit, timed

STEPS, USERS = 6, 2000


def measure(log: Path) -> list[str]:
    """The fit includes a validation and a checkpoint, since they count towards the peak."""
    short = [f"--trainer.limit_train_batches={STEPS}", "--trainer.max_epochs=1", f"--data.validation_users={USERS}"]
    with quiet_fit(["--config=lightgcn-dns", f"--data.path={log}", "--data.batch_size=32768", *short]) as cli:
        loading = timed(lambda: cli.datamodule.dataset.graph)
        cli.model.bind(dataset := cli.datamodule.dataset)
        cli.model.encoder()  # orders the nodes, which is no part of a step
        cli.fit.train()
    evaluation = Evaluation(cli.model.parts.ranker(), dataset, "test", [10, 20])
    per_user = timed(lambda: evaluation.update(dataset.edges["test"][0].unique()[-USERS:])) / USERS
    step = cli.fit.recorder.clock.train / STEPS
    peak = peak_bytes(resource.getrusage(resource.RUSAGE_SELF))
    sizes = (f"{len(ids):,}" for ids in (dataset.users, dataset.items))
    return [*sizes, f"{loading:.1f} s", f"{step:.2f} s", f"{per_user * 1000:.2f} ms", f"{peak / 1e9:.1f} GB"]


def in_a_new_process(work: Callable[..., Any], *arguments: Any) -> Any:
    """So that each peak is its own."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(work, *arguments).result()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--millions", nargs="+", type=int, default=[1, 10, 30])
    parser.add_argument("--edges-per-user", type=int, default=40)
    parser.add_argument("--folder", type=Path, default=Path("runs/scale"))
    options, rows = parser.parse_args(), []
    for millions in options.millions:
        edges = millions * 10**6
        users = edges // options.edges_per_user
        shape = (edges, users, users * 2 // 5, 100, 0.8, 0.8)
        log = in_a_new_process(write_log, options.folder / f"{edges}-by-{users}.csv", *shape)
        rows.append([f"{millions} million", *in_a_new_process(measure, log)])
    print_table(["Edges", "Users", "Items", "Loading", "A step", "Evaluating a user", "Peak"], rows)
