"""The ways to choose negatives, at equal steps, in the `curriculum` preset: a table and a plot of the curves.

LIGHTREC_DATA=... python benchmarks/negatives.py [--sets lastfm ...]

Finished fits are kept and not repeated. Delete the folder after changing a setting.
"""

import argparse
import statistics
from pathlib import Path

import polars as pl
from matplotlib.figure import Figure

from runs import Fitted, figure, fit, print_table

SEEDS = {"movielens-small": 3, "lastfm": 3, "gowalla": 1}
EPOCHS = 40
METHODS = (
    *("uniform", "constant", "semi-hard", "distance-weighted"),
    *("cuco", "hacohen", "uniform-to-hard", "anti", "random"),
)
RECALL = "recall@20"


def fits(name: str, method: str, folder: Path) -> list[Fitted]:
    """One for each seed. `curriculum` is the preset as it stands, and any other method is an overlay on it."""
    fitted = []
    for seed in range(SEEDS[name]):
        arguments = ["--config=curriculum", f"--data.name={name}", f"--seed_everything={seed}"]
        arguments += [f"--trainer.max_epochs={EPOCHS}", "--stopping.patience=null"]
        if method != "curriculum":
            arguments.append(f"--config=negatives/{method}")
        if method == "hacohen":  # self-taught, as in the paper
            arguments.append(f"--model.sampler.teacher={folder / name / f'uniform-{seed}'}")
        if name == "gowalla":
            arguments.append("--trainer.check_val_every_n_epoch=4")
        fitted.append(fit(arguments, folder / name / f"{method}-{seed}"))
    return fitted


def cell(seeds: list[Fitted], part: str) -> str:
    recalls = [fitted.results[part][RECALL] for fitted in seeds]
    spread = f" ± {figure(statistics.stdev(recalls))}" if len(recalls) > 1 else ""
    return figure(statistics.mean(recalls)) + spread


def plot(sets: dict[str, dict[str, list[Fitted]]], path: Path) -> None:
    page = Figure(figsize=(4.4 * len(sets), 4.4), layout="constrained")
    for axes, (name, methods) in zip(page.subplots(1, len(sets), squeeze=False)[0], sets.items(), strict=True):
        for method, seeds in methods.items():
            curves = pl.concat([fitted.curves.select("epoch", recall=f"validation/{RECALL}") for fitted in seeds])
            mean = curves.drop_nulls().group_by("epoch").mean().sort("epoch")
            axes.plot(mean["epoch"], mean["recall"], label=method, linewidth=2.5 if method == "curriculum" else 1.2)
        axes.set(title=name, xlabel="Epoch", ylabel="Validation Recall@20")
        axes.set_ylim(bottom=0.5 * axes.get_ylim()[1])
    page.legend(*axes.get_legend_handles_labels(), loc="outside lower center", ncols=5, frameon=False)
    page.savefig(path, dpi=90)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sets", nargs="+", choices=SEEDS, default=list(SEEDS))
    parser.add_argument("--folder", type=Path, default=Path("runs/negatives"))
    options = parser.parse_args()
    methods = (*METHODS, "curriculum")
    sets = {name: {method: fits(name, method, options.folder) for method in methods} for name in options.sets}
    columns = [(name, part) for part in ("validation", "test") for name in sets]
    print_table(
        ["Negatives", *(f"{name}, {part}" for name, part in columns)],
        ([method, *(cell(sets[name][method], part) for name, part in columns)] for method in methods),
    )
    plot(sets, options.folder / "negatives.png")
