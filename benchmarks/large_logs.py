"""`default` beside the simple models that scale, on synthetic logs with the shape of scale.py's.

python benchmarks/large_logs.py [--millions 2 10]
"""

import argparse
from pathlib import Path

from lightrec.data import Dataset
from lightrec.data.batches import UserBatches
from lightrec.metrics.evaluation import Evaluation
from lightrec.ranking import Ranker
from lightrec.storage import checkpoint
from runs import blend_weights, fit, formatted, print_table
from synthetic import write_log
from timing import quiet_fit

RIVALS = ("popular", "rp3beta", "gfcf")
USERS = 20_000


def recall(ranker: Ranker, dataset: Dataset) -> str:
    """Of the same sample of test users for every model."""
    evaluation = Evaluation(ranker, dataset, "test", [20])
    for users in UserBatches(dataset, "test", USERS):
        evaluation.update(users)
    return formatted(evaluation.compute()["recall@20"])


def rival(preset: str, log: Path, dataset: Dataset) -> Ranker:
    with quiet_fit([f"--config={preset}", f"--data.path={log}"]) as cli:
        cli.model.bind(dataset)
        return cli.model.parts.ranker()


def row(millions: int, folder: Path) -> list[str]:
    edges = millions * 10**6
    log = write_log(folder / f"{edges}.csv", edges, edges // 40, edges // 100, 100, 0.8, 0.8)
    fitted = fit([f"--data.path={log}", "--refit=false"], folder / str(edges))
    saved = checkpoint.restore(fitted.folder)
    return [
        f"{millions} million",
        *(recall(rival(preset, log, saved.dataset), saved.dataset) for preset in RIVALS),
        recall(saved.parts.ranker(), saved.dataset),
        blend_weights(fitted.results),
        f"{fitted.results['seconds']['total'] / 60:.1f}",
        f"{fitted.peak_bytes / 1e9:.1f}",
    ]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--millions", nargs="+", type=int, default=[2, 10])
    parser.add_argument("--folder", type=Path, default=Path("runs/large-logs"))
    options = parser.parse_args()
    rows = [row(millions, options.folder.absolute()) for millions in options.millions]
    print_table(["Edges", *(f"`{name}`" for name in (*RIVALS, "default")), "Its weights", "Minutes", "Peak GB"], rows)
