"""The preset `lightgcn-dns` beside uniform negatives on Gowalla, each until its validation metric stops rising.

python benchmarks curriculum

It times the training, so run nothing else meanwhile.
"""

import argparse
from pathlib import Path

import polars as pl

from runs import Fitted, fit, formatted, print_table

RECALL = "validation/recall@20"
COMMON = ["--data.name=gowalla", "--model.encoder.float16=true", "--stopping.patience=3"]
# Uniform negatives learn slowly, and are validated less often so that they have as long to improve.
UNIFORM = ["--model.sampler=Uniform", "--trainer.check_val_every_n_epoch=8", "--trainer.max_epochs=400"]
RECIPES = {
    "lightgcn-dns": ["--config=lightgcn-dns", "--trainer.check_val_every_n_epoch=3"],
    "uniform-same-config": ["--config=lightgcn-dns", *UNIFORM],
    "uniform-own-l2": ["--config=lightgcn-dns", *UNIFORM, "--model.l2=1e-4"],
}


def seconds_to(recall: float, fitted: Fitted) -> str:
    reached = fitted.curves.filter(pl.col(RECALL) >= recall)["seconds"]
    return f"{reached[0]:.0f}" if len(reached) else "never"


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--folder", type=Path, default=Path("runs/curriculum"))
    folder = parser.parse_args().folder
    fits = {name: fit([*arguments, *COMMON], folder / name) for name, arguments in RECIPES.items()}
    rows = []
    for name, fitted in fits.items():
        best, test = fitted.curves[RECALL].max(), fitted.results["test"]["recall@20"]
        rows.append(
            [name, formatted(best), formatted(test), seconds_to(best, fitted), seconds_to(best, fits["lightgcn-dns"])]
        )
    print_table(["Recipe", "Validation", "Test", "Its seconds to its best", "The curriculum's seconds to that"], rows)
