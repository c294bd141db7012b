"""Sharded fits, in gloo processes on loopback, against one process."""

import json
import os
import socket
import subprocess
import sys
from pathlib import Path

import polars as pl
import pytest
import torch
from torch.testing import assert_close

from helpers import LOOPBACK, on_linux
from lightrec import load
from lightrec.storage import checkpoint

COMMON = "--data.path log.csv --data.batch_size 64 --report false --model.encoder.dim 10"
MODELS = {
    "dns": "--config lightgcn-dns --model.lr_schedule constant",
    "softmax": "--config mf --model.scorer Cosine --model.loss SampledSoftmax --model.sampler InBatch "
    "--model.l2_kind unsquared",
    "margin": "--config lightgcn --model.scorer Cosine --model.loss Margin --model.sampler DistanceWeighted "
    "--model.l2_kind output --model.selector ByLoss",
    "directau": "--config lightgcn --model.loss DirectAU --model.scorer Cosine --model.encoder.neighbours 3",
    "adaptive": "--config adaptive --refit true",
}
# Starting a process takes longer than these fits, so each launch runs several.
SCRIPT = """
import os, sys, time
from lightrec.cli import main
os.environ["TZ"] = "UTC+" + os.environ["RANK"]  # so that each would name a new folder otherwise
time.tzset()
sys.exit(max(main(command.split()) for command in sys.argv[1:]))
"""


def launch(nodes, processes, *commands):
    Path("several.py").write_text(SCRIPT)
    with socket.create_server(("127.0.0.1", 0)) as server:
        port = server.getsockname()[1]
    torchrun = f"-m torch.distributed.run --nnodes {nodes} --nproc-per-node {processes} --master-port {port}"
    torchrun += " --master-addr 127.0.0.1 --local-addr 127.0.0.1"
    flags = f"--trainer.strategy sharded --trainer.num_nodes {nodes} --trainer.devices {processes}"
    fits = [f"fit {command} {flags}" for command in commands]
    launched = [
        subprocess.Popen(
            [sys.executable, *torchrun.split(), f"--node-rank={rank}", "several.py", *fits], env=os.environ | LOOPBACK
        )
        for rank in range(nodes)
    ]
    try:
        assert [node.wait(600) for node in launched] == [0] * nodes
    finally:
        for node in launched:
            node.terminate()


def assert_same_fit(run, other, file="last.ckpt"):
    weights = [checkpoint.read(Path(of, file))["state_dict"] for of in (run, other)]
    assert_close(*weights, atol=2e-4, rtol=0)
    curves = [
        pl.read_csv(Path(of, "metrics.csv"), columns=["train/loss", "optimizer/gradient_norm"]) for of in (run, other)
    ]
    assert_close(*(of.to_numpy() for of in curves), atol=0, rtol=1e-3)


def shard_sizes(run):
    """For each process, the numbers that it held of the table and of the optimiser's state."""
    name = torch.load(Path(run, "last.ckpt"))["lightrec"]["shards"]["name"]
    return [sum(map(torch.numel, torch.load(file).values())) for file in sorted(Path(run, "shards", name).iterdir())]


@on_linux
def test_any_number_of_processes_train_and_resume_as_one_does(lightrec, log):
    for name, flags in MODELS.items():
        lightrec.fit(f"{flags} {COMMON} --trainer.max_epochs 2", out=f"{name}-alone")
    fits = [f"{flags} {COMMON} --trainer.max_epochs 2 --out {name}" for name, flags in MODELS.items()]
    launch(2, 1, *fits[:-1], fits[-1].removesuffix(" --out adaptive"))
    (unnamed,) = Path("runs").iterdir()
    unnamed.rename("adaptive")
    for name in MODELS:
        assert_same_fit(name, f"{name}-alone")
        results = [json.loads(Path(run, "results.json").read_text())["test"] for run in (name, f"{name}-alone")]
        assert results[0] == pytest.approx(results[1]) == load(name).evaluate()
    assert_same_fit("adaptive", "adaptive-alone", "refit.ckpt")
    assert shard_sizes("dns") == [3 * 66 * 5] * 2 and len(list(Path("dns/shards").iterdir())) == 1

    launch(1, 4, "--resume dns --trainer.max_epochs 3", "--resume softmax-alone --trainer.max_epochs 3")
    assert shard_sizes("dns") == [3 * 66 * columns for columns in (3, 3, 3, 1)]
    alone = "--trainer.strategy auto --trainer.num_nodes 1 --trainer.devices 1"
    for name, epochs in {"dns": 4, "softmax": 3}.items():
        for run in (name, f"{name}-alone"):
            lightrec(f"fit --resume {run} --trainer.max_epochs {epochs} {alone}")
        assert_same_fit(name, f"{name}-alone")

    next(Path("margin/shards").glob("*/1.pt")).unlink()
    assert "is incomplete or damaged" in lightrec.refusal("recommend margin/last.ckpt")
    assert lightrec("recommend margin --user u1").rows


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--config ngcf", "NGCF cannot be sharded"),
        ("--config sgl", "SGL cannot be sharded"),
        ("--config mf --trainer.gradient_clip_val 1", "cannot use clipping by norm"),
    ],
)
def test_what_cannot_be_sharded_says_so(lightrec, log, flags, message):
    assert message in lightrec.refusal(f"fit {flags} --data.path log.csv --trainer.strategy sharded")
