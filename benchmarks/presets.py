"""Every model preset, untouched, on MovieLens and Last.fm.

LIGHTREC_DATA=... python benchmarks/presets.py
"""

import argparse
from pathlib import Path

from runs import fit, formatted, print_table

PRESETS = "popular mf lightgcn lightgcn-dns ngcf dgcf sgl ultragcn gfcf chebycf itemknn userknn rp3beta ease"
SETS = ("movielens-small", "lastfm")


def cell(preset: str, name: str, folder: Path) -> str:
    test = fit([f"--config={preset}", f"--data.name={name}"], folder / name / preset).results["test"]
    return f"{formatted(test['recall@20'])} / {formatted(test['ndcg@20'])}"


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--folder", type=Path, default=Path("runs/presets"))
    folder = parser.parse_args().folder
    rows = [[f"`{preset}`", *(cell(preset, name, folder) for name in SETS)] for preset in PRESETS.split()]
    print_table(["Preset", *SETS], rows)
