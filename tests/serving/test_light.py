"""What serves is not what trains."""

import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import pytest
import torch

from lightrec import DotRanker, LightrecWarning, load
from lightrec.losses import Margin
from lightrec.scorers import Dot

SCRIPT = """
import sys
import lightrec
from lightrec.cli import main

run = lightrec.load("run")
assert len(run.recommend("u1")) == len(run.similar("i1")) == len(run.recommend(history="log.csv", k=1)) / 3 == 10
assert main(["recommend", "run", "--user", "u1", "--output", "lists.csv"]) == 0
print(*sys.modules)
"""


def test_a_run_recommends_without_the_training_stack_or_the_packages_of_its_loss_and_sampler(lightrec, log):
    parts = "--model.scorer Cosine --model.loss CCL --model.sampler MixGCF --model.encoder.weights [1,1,1,1,1,1,1]"
    lightrec.fit(f"--data.path log.csv {parts} --trainer.max_epochs 1")
    modules = set(
        subprocess.run([sys.executable, "-c", SCRIPT], capture_output=True, text=True, check=True).stdout.split()
    )
    heavy = {"lightning", "torchmetrics", "matplotlib", "scipy", "jsonargparse", "torch._dynamo", "torch_geometric"}
    heavy |= {"pydantic", "fastapi"}
    assert "torch" in modules and not modules & {*heavy, "lightrec_ccl", "lightrec_mixgcf", "lightrec_ncf"}


class Tempered(Dot):
    def connect(self, parts):
        self.temperature = parts.loss.temperature

    def ranker(self, embeddings):
        ranker = super().ranker(embeddings)
        ranker.user_vectors = ranker.user_vectors / self.temperature
        return ranker


def test_a_part_that_asks_for_the_loss_still_gets_it(lightrec, log):
    flags = (
        "--config mf --data.path log.csv --trainer.max_epochs 1 --model.loss SampledSoftmax --model.loss.temperature 4"
    )
    lightrec.fit(flags, out="plain")
    lightrec.fit(f"{flags} --model.scorer {__name__}.Tempered")
    tempered, plain = (load(run).recommend("u1")["score"].to_torch() for run in ("run", "plain"))
    torch.testing.assert_close(tempered * 4, plain)


class Shifted(Dot):
    """Reads the loss's learnt boundary, and only when it ranks."""

    is_cosine = True

    def connect(self, parts):
        self.others = [parts]

    def ranker(self, embeddings):
        bias = replace(self.others[0], ranking_scorer=None).loss.boundary.detach().expand(self.graph.num_items)
        return DotRanker(0 * embeddings.users(), embeddings.items(), bias)


def test_a_part_that_asks_late_gets_the_trained_loss(lightrec, log):
    lightrec.fit(
        f"--config mf --data.path log.csv --trainer.max_epochs 2 --model.loss Margin --model.scorer {__name__}.Shifted"
    )
    learnt = torch.load("run/best.ckpt")["state_dict"]["loss.boundary"]
    assert load("run").recommend("u1")["score"][0] == learnt != Margin().boundary


def test_requests_take_values_and_text_is_always_an_id(lightrec):
    Path("log.csv").write_text("user,item\n1,7\n1,8\n2,7\n2,9\n")
    lightrec.fit("--config popular --data.path log.csv --data.split none")
    run = load("run")
    assert run.recommend(1.0, item_names={9: "Nine"}, only_items=[9.0])["user", "title", "source"].rows() == [
        ("1", "Nine", "model")
    ]
    with pytest.warns(LightrecWarning, match="1 unknown user, such as 'log.csv'"):
        assert run.recommend("log.csv", k=1).rows() == [("log.csv", "7", 1, 2.0, "popular")]
