"""Our own recipes on Gowalla's fixed split, over three seeds, and the parts of the blend.

python benchmarks records [fast best]

Finished fits are kept and not repeated, and a fit that was cut off carries on.
"""

import argparse
from pathlib import Path

from lightrec.metrics.evaluation import evaluate
from lightrec.storage import checkpoint
from runs import Fitted, fit, mean_and_spread, print_table

RECIPES = ("fast", "best")
SEEDS = range(3)
CHOSEN = ("weight", "recall@20")


def fits(name: str, folder: Path) -> list[Fitted]:
    arguments = [f"--config=gowalla/{name}", "--report=false"]
    return [fit([*arguments, f"--seed_everything={seed}"], folder / f"{name}-{seed}") for seed in SEEDS]


def row(name: str, seeds: list[Fitted]) -> list[str]:
    on_the_whole_file = [fitted.results.get("refit", fitted.results)["test"] for fitted in seeds]
    return [
        f"`gowalla/{name}`",
        *(mean_and_spread([test[metric] for test in on_the_whole_file]) for metric in ("recall@20", "ndcg@20")),
        f"{max(fitted.results['seconds']['total'] for fitted in seeds) / 60:.1f}",
        f"{max(fitted.peak_bytes for fitted in seeds) / 1e9:.1f}",
    ]


def print_parts(seeds: list[Fitted]) -> None:
    """ChebyCF's test metric is that of gowalla/chebycf."""
    for part in seeds[0].results["choice"]:
        weight, recall = (mean_and_spread([seed.results["choice"][part][key] for seed in seeds]) for key in CHOSEN)
        print(f"{part} has the weight {weight}. Alone, its validation Recall@20 is {recall}.")
    print(f"Alone, the trained part's test Recall@20 is {mean_and_spread(list(map(trained_part, seeds)))}.")


def trained_part(fitted: Fitted) -> float:
    saved = checkpoint.restore(fitted.folder / checkpoint.REFIT)
    ranker = saved.parts.of_trainee().ranker()
    return evaluate(ranker, saved.dataset, "test", [20])["recall@20"]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"of {', '.join(RECIPES)} (default: both)")
    parser.add_argument("--folder", type=Path, default=Path("runs/records"))
    options = parser.parse_args()
    if unknown := set(options.names) - set(RECIPES):
        parser.error(f"unknown: {', '.join(sorted(unknown))}")
    recipes = {name: fits(name, options.folder) for name in options.names or RECIPES}
    print_table(["Preset", "Recall@20", "nDCG@20", "Most minutes", "Peak GB"], map(row, recipes, recipes.values()))
    if "best" in recipes:
        print_parts(recipes["best"])
