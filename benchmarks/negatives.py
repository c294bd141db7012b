"""The ways to choose negatives, at equal steps, for LightGCN with BPR: a table and a plot of the curves.

python benchmarks negatives [--sets lastfm ...]

Finished fits are kept and not repeated.
"""

import argparse
from pathlib import Path

import polars as pl
from matplotlib.figure import Figure

from runs import Fitted, fit, mean_and_spread, print_table

SEEDS = {"movielens-small": 3, "lastfm": 3, "gowalla": 1}
EPOCHS = 40
RECALL = "recall@20"
# Each method's preset and its overlay in negatives/. The two presets differ in their L2: methods that end on uniform
# negatives do best with the weak one of `lightgcn`, and those that end on hard ones with the strong one.
METHODS = {
    "uniform": ("lightgcn", "uniform"),
    "cuco": ("lightgcn", "cuco"),
    "hacohen": ("lightgcn", "hacohen"),
    "anti": ("lightgcn", "anti"),
    "random": ("lightgcn", "random"),
    "uniform, strong L2": ("lightgcn-dns", "uniform"),
    "semi-hard": ("lightgcn-dns", "semi-hard"),
    "distance-weighted": ("lightgcn-dns", "distance-weighted"),
    "uniform-to-hard": ("lightgcn-dns", "uniform-to-hard"),
    "easing": ("lightgcn-dns", "easing"),
    "constant": ("lightgcn-dns", "constant"),
}


def fits(name: str, method: str, folder: Path) -> list[Fitted]:
    """One for each seed."""
    preset, overlay = METHODS[method]
    fitted = []
    for seed in range(SEEDS[name]):
        arguments = [f"--config={preset}", f"--config=negatives/{overlay}", f"--data.name={name}"]
        arguments += [f"--seed_everything={seed}", f"--trainer.max_epochs={EPOCHS}", "--stopping.patience=null"]
        if overlay == "hacohen":  # self-taught, as in the paper
            arguments.append(f"--model.sampler.teacher={folder / name / f'lightgcn-uniform-{seed}'}")
        if name == "gowalla":
            arguments += ["--model.encoder.float16=true", "--trainer.check_val_every_n_epoch=4"]
        fitted.append(fit(arguments, folder / name / f"{preset}-{overlay}-{seed}"))
    return fitted


def cell(seeds: list[Fitted], part: str) -> str:
    return mean_and_spread([fitted.results[part][RECALL] for fitted in seeds])


def plot(sets: dict[str, dict[str, list[Fitted]]], path: Path) -> None:
    page = Figure(figsize=(4.4 * len(sets), 4.4), layout="constrained")
    for axes, (name, methods) in zip(page.subplots(1, len(sets), squeeze=False)[0], sets.items(), strict=True):
        for method, seeds in methods.items():
            curves = pl.concat([fitted.curves.select("epoch", recall=f"validation/{RECALL}") for fitted in seeds])
            mean = curves.drop_nulls().group_by("epoch").mean().sort("epoch")
            style = "--" if METHODS[method][0] == "lightgcn" else "-"
            axes.plot(mean["epoch"], mean["recall"], style, label=method)
        axes.set(title=name, xlabel="Epoch", ylabel="Validation Recall@20")
        axes.set_ylim(bottom=0.5 * axes.get_ylim()[1])
    page.legend(*axes.get_legend_handles_labels(), loc="outside lower center", ncols=6, frameon=False)
    page.savefig(path, dpi=90)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sets", nargs="+", choices=SEEDS, default=list(SEEDS))
    parser.add_argument("--folder", type=Path, default=Path("runs/negatives"))
    options = parser.parse_args()
    sets = {name: {method: fits(name, method, options.folder) for method in METHODS} for name in options.sets}
    columns = [(name, part) for part in ("validation", "test") for name in sets]
    print_table(
        ["Negatives", *(f"{name}, {part}" for name, part in columns)],
        ([method, *(cell(sets[name][method], part) for name, part in columns)] for method in METHODS),
    )
    plot(sets, options.folder / "negatives.png")
