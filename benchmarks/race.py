"""Validation Recall@20 against seconds of training on Gowalla, for lightrec and its peers. speed.py runs it."""

import time
from functools import partial
from pathlib import Path

import polars as pl
import torch
from matplotlib.figure import Figure
from torch import Tensor

from lightrec import InteractionData, Ranker, RecallAtK, load
from lightrec.metrics.evaluation import Evaluation
from lightrec.ranking.rankers import DotRanker
from lightrec.training.stages import run_fit
from peers import Isolated, Peer
from peers.pyg import PyG
from runs import formatted, print_table
from timing import quiet_fit

Curve = list[tuple[float, float]]

USERS = 10_000
NEARLY = 0.99  # of ALS's best, so that its last, idle iterations do not count against it
ALS = {  # by the number of factors, each tuned on these validation edges
    128: {"regularization": 100, "alpha": 100},
    512: {"regularization": 100, "alpha": 40},
}
LARGE_STEPS = {"batch_size": 32_768, "lr": 0.02}  # those of gowalla/lightgcn, which suit the peers' LightGCN too
PRUNED = ["--config=chebycf", "--report=false"]
PRUNED += [f"--model.encoder.{setting}" for setting in ("phi=2", "rank=128", "beta=0.3", "neighbours=200")]
OURS = {
    "gowalla/fast": ["--config=gowalla/fast", "--trainer.check_val_every_n_epoch=1"],
    **{  # beta is tuned on these validation edges, as ALS is
        f"ChebyCF, rank {rank}": [
            "--config=gowalla/chebycf",
            f"--model.encoder.rank={rank}",
            "--model.encoder.beta=0.3",
        ]
        for rank in (128, 256)
    },
}


def ours(arguments: list[str]) -> Curve:
    with quiet_fit([*arguments, "--data.split=random", f"--data.validation_users={USERS}"]) as cli:
        cli.fit.train()
        if not cli.model.parts.learns:  # it has no epochs, and so one point
            cli.fit.calibrate()
            return [(cli.fit.recorder.clock.train, sample_recall(cli.model.parts.ranker(), cli.datamodule))]
    return [(row["seconds"], row["validation/recall@20"]) for row in cli.fit.recorder.curves]


def sample_recall(ranker: Ranker, data: InteractionData) -> float:
    evaluation = Evaluation(ranker, data.dataset, "validation", [20])
    evaluation.update(data.val_dataloader().users)
    return evaluation.compute()["recall@20"]


def theirs(peer: Peer, data: InteractionData, stretches: list[int]) -> Curve:
    curve, seconds = [], 0.0
    for steps in stretches:
        seconds += peer.train(steps)
        curve.append((seconds, sample_recall(DotRanker(*peer.vectors()), data)))
    return curve


def seconds_to(recall: float, curve: Curve) -> str:
    return next((f"{seconds:.1f}" for seconds, reached in curve if reached >= recall), "not reached")


def plot(curves: dict[str, Curve], path: Path) -> None:
    page = Figure(figsize=(8, 4.4), layout="constrained")
    axes = page.subplots()
    for name, curve in curves.items():
        axes.plot(*zip(*curve, strict=True), "o-" if name.startswith("lightrec") else "s--", markersize=4, label=name)
    axes.set(xscale="log", xlabel="Seconds of training", ylabel="Validation Recall@20")
    axes.xaxis.set_major_formatter("{x:g}")
    axes.grid(alpha=0.3)
    page.legend(loc="outside right center", frameon=False)
    page.savefig(path, dpi=100)


def lists(folder: Path) -> None:
    """From a CSV file to every user's top 20, with the libraries already imported."""
    dataset = InteractionData(name="gowalla", split="random").dataset
    folder.mkdir(parents=True, exist_ok=True)
    pl.DataFrame(dataset.edges["train"].numpy(), ["user", "item"], orient="col").write_csv(
        log := folder.absolute() / "log.csv"
    )

    def pruned() -> tuple[float, Tensor]:
        start = time.perf_counter()
        with quiet_fit([*PRUNED, f"--data.path={log}", "--data.split=none"]) as cli:
            run_fit(cli)
            rows = load(cli.fit.recorder.folder).recommend(k=20)
        return time.perf_counter() - start, torch.tensor(rows["item"].cast(int).to_numpy()).view(-1, 20)

    als = Isolated("ALS", dataset, folder, factors=512, **ALS[512])
    entrants = {
        "Pruned ChebyCF": pruned,
        **{f"ALS, {steps} iterations": partial(als.lists, log, steps) for steps in (4, 6)},
    }
    rows = []
    for name, entrant in entrants.items():
        seconds, items = entrant()
        rows.append([name, formatted(float(RecallAtK(20)(items, dataset.edges["validation"]))), f"{seconds:.1f}"])
    print_table(["Model", "Validation Recall@20", "Seconds"], rows)


def race(folder: Path) -> None:
    data = InteractionData(name="gowalla", split="random", validation_users=USERS)
    curves = {f"lightrec, {name}": ours(arguments) for name, arguments in OURS.items()}
    for factors, settings in ALS.items():
        als = Isolated("ALS", data.dataset, folder, factors=factors, **settings)
        curves[f"ALS, {factors} factors"] = theirs(als, data, [2, 1, 1, 2, 2, 4])
    curves["PyG LightGCN"] = theirs(PyG(data.dataset.graph, **LARGE_STEPS), data, [10, 20, 40, 70])
    large_steps = {"train_batch_size": LARGE_STEPS["batch_size"], "learning_rate": LARGE_STEPS["lr"]}
    recbole = Isolated("RecBole", data.dataset, folder, model="LightGCN", n_layers=3, **large_steps)
    curves["RecBole LightGCN"] = theirs(recbole, data, [10, 20, 30])

    best = {name: max(recall for _, recall in curve) for name, curve in curves.items()}
    goals = [NEARLY * best[f"ALS, {factors} factors"] for factors in ALS]
    rows = [
        [name, formatted(best[name]), *(seconds_to(goal, curve) for goal in goals)] for name, curve in curves.items()
    ]
    print_table(["Model", "Its best", *(f"Seconds to {formatted(goal)}" for goal in goals)], rows)
    plot(curves, folder / "race.png")
