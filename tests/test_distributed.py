"""Two gloo processes, on loopback."""

import json
import os
import socket
import subprocess
import sys
from pathlib import Path

import polars as pl
import pytest
import torch

from helpers import LOOPBACK, given_split, on_linux
from lightrec import InteractionData, load
from lightrec.data.batches import EdgeBatches, Shard, UserBatches
from lightrec.data.named.demo import demo_log

SPY = """
import torch
from dataclasses import replace
from lightrec.samplers import Uniform

class Spy(Uniform):
    def observe(self, epochs):
        with open(f"heard-{torch.distributed.get_rank()}.txt", "w") as file:
            print(epochs, file=file)

    def forward(self, request):
        for_one_user = super().forward(replace(request, users=request.users * 0)).items.float().std().item()
        with open(f"rank-{torch.distributed.get_rank()}.txt", "a") as file:
            print(len(request.users), for_one_user, request.embeddings.initial.sum().item(), file=file)
        return super().forward(request)
"""


def test_the_shards_of_a_batch_are_the_batch_and_none_is_empty(log):
    dataset = InteractionData(log).dataset  # 180 training edges, so the last batch has one
    whole, *shards = (list(EdgeBatches(dataset, 179, "edge", lambda: 0, Shard(*of))) for of in [(0, 1), (0, 2), (1, 2)])
    edges = [
        sorted(zip(batch.users.tolist(), batch.items.tolist(), strict=True))
        for batch in (whole[0], *(s[0] for s in shards))
    ]
    assert edges[0] == sorted(edges[1] + edges[2])
    assert [len(shard[1].users) for shard in shards] == [1, 1]


def test_each_user_is_evaluated_once():
    dataset = given_split("ax bx cx", test="ay by cy").dataset
    shards = [[batch.tolist() for batch in UserBatches(dataset, "test", shard=Shard(rank, 4))] for rank in range(4)]
    assert shards == [[[0]], [[1]], [[2]], [[]]]


def assert_validated_as_one_process_would(run):
    curves = pl.read_csv(f"{run}/metrics.csv")
    for name, value in load(f"{run}/last.ckpt").evaluate("validation").items():
        assert curves[f"validation/{name}"][-1] == pytest.approx(value)


@on_linux
def test_two_processes_fit_blend_and_refit(log):
    log.write_text(log.read_text() + "odd,i1,1\nodd,i2,2\nodd,i3,3\n")
    flags = "--data.path log.csv --trainer.devices 2 --trainer.max_epochs 2 --refit true --report false"
    flags += " --model.extra_metrics [Gini,MAP] --model.sampler Adaptive"
    command = [sys.executable, "-m", "lightrec", "fit", *flags.split()]
    done = subprocess.run(command, env=os.environ | LOOPBACK, capture_output=True, text=True, timeout=300)
    assert done.returncode == 0, done.stderr
    assert done.stdout.count("Saved in") == done.stderr.count("31 users") == 1 and "Warning" not in done.stderr
    (run,) = Path("runs").iterdir()
    assert_validated_as_one_process_would(run)
    results = json.loads((run / "results.json").read_text())
    assert results["refit"]["train"] == 243 and results["test"] == pytest.approx(load(run).evaluate())


@on_linux
def test_two_nodes_keep_one_model_and_draw_their_own_negatives(log, monkeypatch):
    Path("spy.py").write_text(SPY)
    monkeypatch.setenv("PYTHONPATH", ".")
    monkeypatch.syspath_prepend(".")
    fit = (
        "lightrec fit --config sgl --model.sampler spy.Spy --data.path log.csv --data.batch_size 90 --out run "
        "--trainer.num_nodes 2 --trainer.strategy ddp --trainer.max_epochs 2 --report false --refit false"
    )
    on_two_nodes(1, f"-m {fit}")
    assert_validated_as_one_process_would("run")
    heard = [Path(f"heard-{rank}.txt").read_text() for rank in range(2)]
    assert heard[0] == heard[1] and "train/loss" in heard[0]
    first, second = (
        torch.tensor([list(map(float, line.split())) for line in Path(f"rank-{rank}.txt").read_text().splitlines()]).T
        for rank in range(2)
    )
    assert first[0].tolist() == second[0].tolist() == [45] * 4
    assert (first[1] != second[1]).all() and torch.equal(first[2], second[2]) and len(first[2].unique()) == 4


def on_two_nodes(processes, arguments):
    with socket.create_server(("127.0.0.1", 0)) as server:
        port = server.getsockname()[1]
    torchrun = f"torch.distributed.run --nnodes 2 --master-addr 127.0.0.1 --local-addr 127.0.0.1 --master-port {port}"
    commands = [f"-m {torchrun} --nproc-per-node {processes} --node-rank {rank} {arguments}" for rank in range(2)]
    nodes = [subprocess.Popen([sys.executable, *of.split()], env=os.environ | LOOPBACK) for of in commands]
    try:
        assert [node.wait(300) for node in nodes] == [0, 0]
    finally:
        for node in nodes:
            node.terminate()


FIT_AND_RECOMMEND = """
import os, sys
import torch.distributed as dist
from lightrec import InteractionData
from lightrec.cli import main
from lightrec.ops import similarity
from lightrec.ranking import query

def noted(name, work):
    def spy(*given):
        with open(f"{name}.txt", "a") as file:
            print(os.environ["RANK"], file=file)
        return work(*given)
    return spy

query._SCORES_PER_CHUNK["cpu"], similarity._ENTRIES_PER_CHUNK = 1, 2**14
InteractionData.read_by = noted("parsed", InteractionData.read_by)
similarity.top_k = noted("solved", similarity.top_k)
for command in (sys.argv[1:], "fit --resume run --refit true".split()):
    assert not main(command)
    dist.barrier()
sys.exit(main("recommend run --output lists.parquet".split()))
"""


@on_linux
def test_four_processes_parse_once_divide_the_solving_and_give_the_lists_of_one(lightrec):
    demo_log().head(6000).write_csv("log.csv")
    Path("both.py").write_text(FIT_AND_RECOMMEND)
    Path("lists.parquet").mkdir()
    pl.DataFrame({"user": "stale"}).write_parquet("lists.parquet/part-00000-of-00001.parquet")
    flags = "log.csv --model.encoder.main RP3beta --model.encoder.others [RecencyRidge,Trending]"
    on_two_nodes(
        2, f"both.py fit {flags} --report false --refit false --out run --trainer.num_nodes 2 --trainer.devices 2"
    )
    assert len(Path("parsed.txt").read_text().split()) == 1 and len(set(Path("solved.txt").read_text().split())) == 4
    alone = lightrec.fit(f"{flags} --refit true", out="alone")
    assert json.loads(Path("run/results.json").read_text())["test"] == pytest.approx(alone["test"])
    lists = pl.read_parquet("lists.parquet")
    assert len(list(Path("lists.parquet").iterdir())) == 4 and lists.drop("score").equals(
        load("alone").recommend().drop("score")
    )


def test_a_strategy_that_would_lose_the_results_is_refused(lightrec, log):
    assert "strategy ddp." in lightrec.refusal("fit --data.path log.csv --trainer.strategy ddp_spawn")


@on_linux
def test_a_terminated_fit_ends_its_other_process_quietly(log):
    fit = "fit --config mf --data.path log.csv --trainer.devices 2 --stopping.patience null --trainer.max_epochs 9999"
    command = [sys.executable, "-m", "lightrec", *fit.split()]
    with subprocess.Popen(command, env=os.environ | LOOPBACK, stderr=subprocess.PIPE, text=True) as process:
        next(line for line in process.stderr if line.startswith("Epoch 2/"))
        process.terminate()
        rest = process.stderr.read()  # ends once both processes have
    assert process.returncode == 143 and "To carry on" in rest and "Traceback" not in rest
