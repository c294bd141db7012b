"""Validation Recall@20 against seconds of training on Gowalla, for lightrec and its peers. speed.py runs it."""

from pathlib import Path

from matplotlib.figure import Figure

from lightrec import InteractionData
from lightrec.data import Dataset
from lightrec.metrics.evaluation import evaluate
from lightrec.ranking import DotRanker
from peers import Isolated, Peer
from peers.pyg import PyG
from runs import figure, print_table
from timing import quiet_fit

Curve = list[tuple[float, float]]

ALS = {"factors": 128, "regularization": 60, "alpha": 60}
LARGE_STEPS = {"batch_size": 32_768, "lr": 0.02}  # those of gowalla/lightgcn, which suit the peers' LightGCN too
OURS = {
    "gowalla/fast": ["--trainer.check_val_every_n_epoch=3"],
    "curriculum": ["--model.encoder.float16=true", "--trainer.max_epochs=14", "--trainer.check_val_every_n_epoch=2"],
    "gfcf": [],
}


def ours(preset: str) -> Curve:
    with quiet_fit([f"--config={preset}", "--data.name=gowalla", "--data.split=random", *OURS[preset]]) as cli:
        cli.fit.train()
    key = "validation/recall@20"
    return [(row["seconds"], row[key]) for row in cli.fit.recorder.curves if key in row]


def theirs(peer: Peer, dataset: Dataset, stretches: list[int]) -> Curve:
    curve, seconds = [], 0.0
    for steps in stretches:
        seconds += peer.train(steps)
        curve.append((seconds, evaluate(DotRanker(*peer.vectors()), dataset, "validation", [20])["recall@20"]))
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


def race(folder: Path) -> None:
    dataset = InteractionData(name="gowalla", split="random").dataset
    recbole = {"n_layers": 3, "train_batch_size": LARGE_STEPS["batch_size"], "learning_rate": LARGE_STEPS["lr"]}
    curves = {
        **{f"lightrec {preset}": ours(preset) for preset in OURS},
        "implicit ALS": theirs(Isolated("ALS", dataset, folder, **ALS), dataset, [1, 1, 1, 1, 2, 2, 4]),
        "PyG LightGCN": theirs(PyG(dataset.graph, **LARGE_STEPS), dataset, [10, 20, 40, 70]),
        "RecBole LightGCN": theirs(
            Isolated("RecBole", dataset, folder, model="LightGCN", **recbole), dataset, [10, 20, 30]
        ),
    }
    best = {name: max(recall for _, recall in curve) for name, curve in curves.items()}
    rows = [
        [name, figure(best[name]), seconds_to(best[name], curve), seconds_to(best["implicit ALS"], curve)]
        for name, curve in curves.items()
    ]
    print_table(["Model", "Its best", "Seconds to that", "Seconds to ALS's best"], rows)
    plot(curves, folder / "race.png")
