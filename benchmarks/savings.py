"""What half-precision products and sampled neighbours save in time, and cost in validation Recall@20, on Gowalla.

LIGHTREC_DATA=... python benchmarks/savings.py
"""

import argparse
from pathlib import Path

from runs import fit, formatted, print_table

RECIPE = ["--config=gowalla/lightgcn", "--data.split=random", "--report=false", "--model.encoder.float16=false"]
BRIEFLY = ["--trainer.max_epochs=20", "--trainer.check_val_every_n_epoch=20"]
SETTINGS = ("float16=false", "float16=true", "neighbours=10", "neighbours=3")


def row(setting: str, folder: Path) -> list[str]:
    results = fit([*RECIPE, *BRIEFLY, f"--model.encoder.{setting}"], folder / setting).results
    return [f"`{setting}`", f"{results['seconds']['train']:.0f}", formatted(results["validation"]["recall@20"])]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--folder", type=Path, default=Path("runs/savings"))
    folder = parser.parse_args().folder
    print_table(["Setting", "Seconds of training", "Recall@20"], [row(setting, folder) for setting in SETTINGS])
