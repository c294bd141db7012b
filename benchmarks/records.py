"""Our own recipes on Gowalla's fixed split, over three seeds, and the parts of the blend.

LIGHTREC_DATA=... python benchmarks/records.py [fast best]

Finished fits are kept and not repeated, and a fit that was cut off carries on.
"""

import argparse
from pathlib import Path

from runs import Fitted, fit, mean_and_spread, print_table

RECIPES = ("fast", "best")
SEEDS = range(3)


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
    choices = [fitted.results["choice"] for fitted in seeds]
    rows = [
        [part, *(mean_and_spread([choice[part][key] for choice in choices]) for key in ("weight", "recall@20"))]
        for part in choices[0]
    ]
    print_table(["Part", "Weight", "Validation Recall@20 alone"], rows)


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
