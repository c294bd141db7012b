"""The preset `default` beside the best single presets, on logs of many shapes.

python benchmarks default [--sets lastfm ...]
"""

import argparse
from pathlib import Path

from runs import blend_weights, fit, formatted, print_table
from synthetic import write_log

PRESETS = ("popular", "lightgcn-dns", "chebycf", "rp3beta", "ease")
NAMED = {
    "movielens-latest": ["--data.name=movielens-small"],
    "movielens-random": ["--data.name=movielens-small", "--data.split=random"],
    "lastfm": ["--data.name=lastfm"],
}
SYNTHETIC = {  # of 100,000 edges each
    "sparse": {"users": 30_000, "items": 20_000, "tastes": 20, "loyalty": 0.1, "skew": 1.3},
    "few-items": {"users": 10_000, "items": 300, "tastes": 10, "loyalty": 0.5, "skew": 0.8},
    "niches": {"users": 4_000, "items": 6_000, "tastes": 100, "loyalty": 0.7, "skew": 0.5},
}
MOST_ITEMS_FOR_EASE = 15_000


def row(name: str, folder: Path) -> list[str]:
    data = NAMED.get(name) or [
        f"--data.path={write_log(folder / 'log.csv', 100_000, **SYNTHETIC[name])}",
        "--refit=false",
    ]

    def results(preset: str) -> dict:
        return fit([f"--config={preset}", *data, "--report=false"], folder / preset).results

    default = results("default")
    presets = [preset for preset in PRESETS if preset != "ease" or default["data"]["items"] <= MOST_ITEMS_FOR_EASE]
    recalls = {preset: results(preset)["test"]["recall@20"] for preset in presets}
    best, recall = max(recalls, key=recalls.__getitem__), default["test"]["recall@20"]
    rivals = [formatted(recalls["popular"]), f"{formatted(recalls[best])} (`{best}`)"]
    return [
        name,
        *rivals,
        formatted(recall),
        f"{recall / recalls[best] - 1:+.1%}",
        blend_weights(default),
        f"{default['seconds']['total']:.0f}",
    ]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sets", nargs="+", choices=[*NAMED, *SYNTHETIC], default=[*NAMED, *SYNTHETIC])
    parser.add_argument("--folder", type=Path, default=Path("runs/default"))
    options = parser.parse_args()
    rows = [row(name, options.folder.absolute() / name) for name in options.sets]
    print_table(["Log", "Popularity", "The best single preset", "`default`", "Gain", "Its weights", "Seconds"], rows)
