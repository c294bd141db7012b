"""`default` with each reranker and with none: accuracy, and the time to fit it, to rank with it and to start.

LIGHTREC_DATA=... python benchmarks/rerankers.py [--sets shop ...]

It needs plugins/lightgbm. Each set has one fit of the first stage, which all rerankers share.
"""

import argparse
from functools import partial
from pathlib import Path

import torch
from lightrec_lightgbm import LightGBM

from lightrec import Query, Recommender, Validation
from lightrec.metrics.evaluation import evaluate
from lightrec.ranking.lists import top_items
from lightrec.rerankers import MLP
from runs import fit, formatted, print_table, python
from timing import medians, timed

SETS = {
    "shop": ["--data.name=online-retail", "--data.repeats=true", "--data.validation_days=30", "--data.test_days=30"],
    "movielens": ["--data.name=movielens-small"],
}
USERS = 200


@torch.no_grad()
def rows(name: str, folder: Path) -> list[list[str]]:
    model = Recommender.load_from_checkpoint(fit([*SETS[name], "--report=false"], folder / name).folder).eval()
    dataset, first_stage = model.dataset, model.encoder.ranker()
    validation = Validation.of(dataset, model.metric, model.fallback)
    everyone, results = Query.of_dataset(dataset, None), []
    for reranker in (None, MLP(), LightGBM()):
        model.reranker, seconds = reranker, 0.0
        if reranker is not None:
            reranker.setup(dataset.graph)
            seconds = timed(partial(reranker.learn_to_rerank, first_stage, model.signals, validation))
        ranker = model.parts.ranker()
        scores = [evaluate(ranker, dataset, part, [20]) for part in ("validation", "test")]
        one_user = sum(timed(partial(top_items, ranker, everyone[user], 20)) for user in validation.users[:USERS, None])
        label = (
            "None" if reranker is None else f"`{type(reranker).__name__}`" + ("" if reranker.chosen else ", dropped")
        )
        cells = [" / ".join(formatted(of[metric]) for metric in ("recall@20", "ndcg@20")) for of in scores]
        results.append([name, label, *cells, f"{seconds:.1f}", f"{1000 * one_user / USERS:.1f}"])
    return results


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sets", nargs="+", choices=SETS, default=SETS)
    parser.add_argument("--folder", type=Path, default=Path("runs/rerankers"))
    options = parser.parse_args()
    table = [row for name in options.sets for row in rows(name, options.folder.absolute())]
    print_table(["Log", "Reranker", "Validation", "Test", "Seconds to fit", "One user, ms"], table)
    imports = ("torch, polars", "torch, polars, lightgbm")
    seconds = medians({of: partial(timed, partial(python, "-c", f"import {of}")) for of in imports}, rounds=3)
    print_table(["Importing", "Seconds"], ([of, f"{value:.1f}"] for of, value in seconds.items()))
