"""Every model preset, untouched, on MovieLens and Last.fm.

LIGHTREC_DATA=... python benchmarks/presets.py
"""

import argparse
from pathlib import Path

from runs import figure, fit, print_table

PRESETS = "popular mf lightgcn curriculum ngcf dgcf sgl ultragcn gfcf chebycf itemknn userknn rp3beta ease"
SETS = ("movielens-small", "lastfm")


def cells(preset: str, name: str, folder: Path) -> list[str]:
    results = fit([f"--config={preset}", f"--data.name={name}"], folder / name / preset).results
    return [figure(results["test"]["recall@20"]), f"{results['seconds']['total']:.0f}"]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--folder", type=Path, default=Path("runs/presets"))
    folder = parser.parse_args().folder
    rows = [
        [f"`{preset}`", *(cell for name in SETS for cell in cells(preset, name, folder))] for preset in PRESETS.split()
    ]
    print_table(["Preset", *(heading for name in SETS for heading in (name, "Seconds"))], rows)
