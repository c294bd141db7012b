"""Ensembles of several trained members."""

import json
from pathlib import Path

import polars as pl
import pytest
import torch
from torch.testing import assert_close

from helpers import recommender, trainer
from lightrec import InteractionData, LightrecError, Member, load
from lightrec.encoders import MF, Blend
from lightrec.storage import checkpoint
from lightrec.training.recorder import Recorder

CONFIG = """
model:
  encoder:
    class_path: Blend
    init_args:
      main: {class_path: LightGCN, init_args: {dim: 8}}
      others:
        - Popular
        - class_path: Member
          init_args:
            encoder: {class_path: SASRec, init_args: {dim: 8, layers: 1}}
            scorer: Cosine
            loss: CCL
            sampler: {class_path: SharedUniform, init_args: {count: 8, group_size: 16}}
            lr: 0.02
            epochs: 4
      weights: [1, 0, 1]
data: {path: log.csv, batch_size: 64}
trainer: {max_epochs: 3}
refit: true
"""
ALONE = (
    "--model.encoder SASRec --model.encoder.dim 8 --model.encoder.layers 1 --model.scorer Cosine --model.loss CCL "
    "--model.sampler SharedUniform --model.sampler.count 8 --model.sampler.group_size 16 --model.lr 0.02 "
    "--data.path log.csv --trainer.max_epochs 4"
)


@pytest.fixture(autouse=True)
def config(log):
    Path("two.yaml").write_text(CONFIG)


def weights(file):
    return {key: value for key, value in checkpoint.read(file)["state_dict"].items() if torch.is_tensor(value)}


def test_a_member_trains_as_it_would_alone_and_the_main_fit_leaves_it_be(lightrec):
    lightrec.fit("--config two.yaml --model.encoder.main Popular --refit false")  # which draws no initial weights
    lightrec.fit(ALONE, out="alone")
    curves = [pl.read_csv(file)["train/loss"] for file in ("run/members/1-SASRec/metrics.csv", "alone/metrics.csv")]
    assert_close(*(of.to_torch() for of in curves))
    assert_close(weights("run")["encoder.others.1.encoder.table"], weights("alone")["encoder.table"])

    lightrec.fit("--config two.yaml --refit false --model.weight_decay 0.1", out="both")
    first, last = (weights(f"both/{name}.ckpt") for name in ("best", "last"))
    lightrec("fit --resume both --trainer.max_epochs 5")
    later = weights("both/last.ckpt")
    assert torch.equal(first["encoder.others.1.encoder.table"], later["encoder.others.1.encoder.table"])
    assert not torch.equal(last["encoder.main.table"], later["encoder.main.table"])


def test_both_are_weighed_and_serve_without_the_members_loss(lightrec, monkeypatch):
    results = lightrec.fit("--config two.yaml --model.encoder.weights null")
    choice, popular = results["choice"], results["baselines"]["popular"]["validation"]["recall@20"]
    assert min(choice[name]["recall@20"] for name in ("LightGCN", "SASRec")) > popular
    assert [file.name for file in Path("run/members").rglob("*.*")] == ["metrics.csv"]
    monkeypatch.setattr("lightrec_ccl.CCL.__init__", lambda *_, **__: pytest.fail("the loss was built"))
    assert load("run").evaluate() == pytest.approx(results["test"])
    assert len(lightrec("recommend run --user u1").rows) == len(lightrec("recommend run --basket i1").rows) == 10


def test_a_fit_that_is_killed_again_and_again_ends_as_an_unbroken_one(lightrec, monkeypatch):
    straight = lightrec.fit("--config two.yaml --refit true", out="straight")
    close_epoch, kills = Recorder.on_train_epoch_end, []

    def dying(recorder, *given):
        close_epoch(recorder, *given)
        if len(recorder.curves) == 1:
            kills.append(str(recorder.folder))
            raise ZeroDivisionError

    monkeypatch.setattr(Recorder, "on_train_epoch_end", dying)
    for arguments in ("--config two.yaml --report false --out run", *["--resume run"] * 3):
        with pytest.raises(ZeroDivisionError):
            lightrec(f"fit {arguments}")
    lightrec("fit --resume run")
    assert kills == ["run/members/1-SASRec", "run", "run/refitting/members/1-SASRec", "run/refitting"]
    for name in ("best", "refit"):
        assert_close(weights(f"run/{name}.ckpt"), weights(f"straight/{name}.ckpt"))
    assert json.loads(Path("run/results.json").read_text())["test"] == straight["test"]
    assert (
        lightrec("recommend run").out == lightrec("recommend straight").out != lightrec("recommend run/best.ckpt").out
    )


def test_a_member_is_never_left_untrained_in_silence(lightrec, log):
    with pytest.raises(LightrecError, match="Member MF was never trained"):
        trainer().fit(recommender(Blend(MF(2), [Member(MF(2))])), InteractionData(log))
    others = "--model.encoder.others '[{class_path: Member, init_args: {encoder: EASE}}]'"
    assert "EASE" in lightrec.refusal(f"fit --config two.yaml {others} --model.encoder.weights null")
