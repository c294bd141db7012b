"""From a CSV file of Gowalla to every user's top 20, beside implicit's ALS. speed.py runs it."""

import time
from functools import partial
from pathlib import Path

import polars as pl
import torch
from torch import Tensor

from lightrec import InteractionData, RecallAtK, load
from lightrec.training.stages import run_fit
from peers import Isolated
from runs import formatted, print_table
from timing import quiet_fit

ALS = {"factors": 512, "regularization": 100, "alpha": 40}  # tuned on these validation edges
RP3BETA = ["--config=rp3beta", "--model.encoder.neighbours=100"]  # so is this: 200 finds no more, and 50 finds less


def ours(log: Path) -> tuple[float, Tensor]:
    start = time.perf_counter()
    with quiet_fit([*RP3BETA, f"--data.path={log}", "--data.split=none", "--report=false"]) as cli:
        run_fit(cli)
        rows = load(cli.fit.recorder.folder).recommend(k=20)
    return time.perf_counter() - start, torch.tensor(rows["item"].cast(int).to_numpy()).view(-1, 20)


def lists(folder: Path) -> None:
    """Both sides have their libraries already imported."""
    dataset = InteractionData(name="gowalla", split="random").dataset
    folder.mkdir(parents=True, exist_ok=True)
    log = folder.absolute() / "log.csv"
    pl.DataFrame(dataset.edges["train"].numpy(), ["user", "item"], orient="col").write_csv(log)
    als = Isolated("ALS", dataset, folder, **ALS)
    entrants = {
        "rp3beta": partial(ours, log),
        **{f"ALS, {steps} iterations": partial(als.lists, log, steps) for steps in (4, 6)},
    }
    rows = []
    for name, entrant in entrants.items():
        seconds, items = entrant()
        rows.append([name, formatted(float(RecallAtK(20)(items, dataset.edges["validation"]))), f"{seconds:.1f}"])
    print_table(["Model", "Validation Recall@20", "Seconds"], rows)
