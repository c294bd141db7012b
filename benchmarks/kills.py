"""Kill fits at random moments, resume them, and check that each ends exactly as an unbroken fit does.

python benchmarks kills [--kills 50]

Each fit has a curriculum, a blend and a refit, so that a kill can fall in any of their stages.
"""

import argparse
import json
import multiprocessing
import os
import random
import sys
import tempfile
import time
from pathlib import Path

import torch

import lightrec.cli.fit  # noqa: F401  (imported once, so that each forked fit starts at once)
from lightrec.cli import main

FIT = [
    *(
        "--data.name=demo",
        "--data.validation_users=100",
        "--data.scored_users=100",
        "--model.encoder.main.dim=8",
        "--model.encoder.others=[Trending]",
        "--model.sampler=Curriculum",
    ),
    *("--model.sampler.pacing.epochs=3", "--trainer.max_epochs=4", "--refit=true", "--report=false"),
]


def _quietly(arguments: list[str]) -> None:
    sys.stdout = sys.stderr = open(os.devnull, "w")  # noqa: PTH123, SIM115
    sys.exit(main(arguments))


def fit(folder: Path, kill_after: float | None = None) -> bool:
    """Start or resume the fit, and return whether it came to its end."""
    arguments = ["--resume", str(folder)] if (folder / "config.yaml").exists() else [*FIT, "--out", str(folder)]
    process = multiprocessing.get_context("fork").Process(target=_quietly, args=(["fit", *arguments],))
    process.start()
    process.join(kill_after)
    process.kill()
    process.join()
    if process.exitcode not in (0, -9):
        sys.exit(f"`lightrec fit {' '.join(arguments)}` failed.")
    return process.exitcode == 0


def outcome(folder: Path) -> object:
    """The weights and the metrics, without the times."""
    weights = {path.name: torch.load(path)["state_dict"] for path in folder.glob("*.ckpt")}
    results = json.loads((folder / "results.json").read_text()) | {"seconds": None}
    return plain({**weights, **results, "epochs logged": (folder / "metrics.csv").read_text().count("\n")})


def plain(value: object) -> object:
    if isinstance(value, list):
        return list(map(plain, value))
    if isinstance(value, dict):
        return {key: plain(inner) for key, inner in value.items()}
    return value.numpy().tobytes() if isinstance(value, torch.Tensor) else value


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=50)
    wanted, kills, fits, chance = parser.parse_args().kills, 0, 0, random.Random(0)
    with tempfile.TemporaryDirectory() as scratch:
        start = time.perf_counter()
        fit(Path(scratch, "unbroken"))
        seconds, expected = time.perf_counter() - start, outcome(Path(scratch, "unbroken"))
        while kills < wanted:
            folder, fits = Path(scratch, str(fits)), fits + 1
            while not fit(folder, chance.uniform(0, seconds) if kills < wanted else None):
                kills += 1
            if outcome(folder) != expected:
                sys.exit(f"Fit {fits} differs from the unbroken one.")
    print(f"{kills} kills in {fits} fits: every fit ended with the unbroken one's weights and results.")
