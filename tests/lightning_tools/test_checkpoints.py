"""Predictions, hyperparameters and loading, as Lightning's users know them."""

from collections import namedtuple
from pathlib import Path

import numpy as np
import polars as pl
import pytest
import torch
import yaml
from lightning.pytorch.loggers import CSVLogger
from polars.testing import assert_frame_equal

from helpers import recommender, trainer
from lightrec import InteractionData, Recommender, load
from lightrec.encoders import MF
from lightrec.errors import LightrecError
from lightrec.losses import BPR
from lightrec.samplers import DNS, Uniform
from lightrec.scorers import Dot


class Shrinking(Recommender):
    def __init__(self, *parts, strength=0.0, **settings):
        super().__init__(*parts, **settings)
        self.strength, self.target = strength, torch.nn.Parameter(torch.zeros(()))

    def terms(self, step):
        return {**super().terms(step), "shrink": self.strength * (step.positive_scores - self.target).square().mean()}


class Saving(Shrinking):
    def __init__(self, encoder, scorer, loss, sampler, strength=0.0):
        super().__init__(encoder, scorer, loss, sampler, strength=strength, lr=0.5)
        self.save_hyperparameters()


def saved(model, log, **settings):
    fitter = trainer(**settings)
    fitter.fit(model, InteractionData(log))
    fitter.save_checkpoint("model.ckpt")
    return fitter


def test_predict_gives_the_lists_of_recommend(log):
    model = recommender(k=[3, 5])
    predicted = saved(model, log).predict(model, InteractionData(log))
    assert_frame_equal(pl.concat(predicted), load("model.ckpt").recommend(k=5))


def test_hparams_hold_the_settings_and_reach_the_logger(log):
    model = recommender(MF(3), lr=0.5)
    saved(model, log, logger=CSVLogger("logs"), log_every_n_steps=1)
    logged = yaml.safe_load(next(Path("logs").rglob("hparams.yaml")).read_text())
    for hparams in (model.hparams, logged, Recommender.load_from_checkpoint("model.ckpt").hparams):
        assert (hparams["lr"], hparams["encoder"]["settings"]["dim"], hparams["loss"]["plugin"]) == (0.5, 3, "BPR")


@pytest.mark.filterwarnings("ignore:Attribute .* is an instance of `nn.Module`")
@pytest.mark.parametrize("subclass", [Shrinking, Saving])
def test_a_subclass_keeps_its_own_settings_and_weights(log, subclass):
    model = subclass(MF(3), Dot(), BPR(), Uniform(), strength=0.3)
    saved(model, log)
    loaded = subclass.load_from_checkpoint("model.ckpt")
    assert (loaded.strength, loaded.hparams.strength, loaded.lr) == (0.3, 0.3, model.lr)
    assert loaded.target == model.target != 0
    assert len(load("model.ckpt").recommend("u1")) == 10


def test_loading_takes_other_settings_and_parts(log):
    saved(recommender(), log)
    loaded = Recommender.load_from_checkpoint("model.ckpt", lr=0.5, sampler=DNS())
    trainer().fit(loaded, InteractionData(log))
    assert (loaded.lr, type(loaded.sampler)) == (0.5, DNS)


@pytest.mark.parametrize(
    ("map_location", "device"),
    [("cpu", "cpu"), (torch.device("meta"), "meta"), (lambda storage, _: storage, "cpu"), ({"cuda:0": "cpu"}, "cpu")],
)
def test_map_location(log, map_location, device):
    saved(recommender(), log)
    encoder = Recommender.load_from_checkpoint("model.ckpt", map_location=map_location).encoder
    assert {of.device.type for of in (encoder.table, encoder.graph.edges, encoder.graph.histories.items)} == {device}


def test_validate_scores_the_validation_edges(lightrec, log):
    results = lightrec.fit("--config itemknn --data.path log.csv")
    printed = lightrec("validate run").out
    assert f"{results['validation']['ndcg@20']:.4f}" in printed and f"{results['test']['ndcg@20']:.4f}" not in printed
    lightrec.fit("--config popular --data.path log.csv --data.validation_share 0", out="other")
    assert "has no validation edges" in lightrec.refusal("validate other")


def test_a_subclass_may_choose_a_part_in_its_own_setup(log):
    class Late(Recommender):
        def setup(self, stage):
            self.sampler = DNS()
            super().setup(stage)

    assert saved(Late(MF(3), Dot(), BPR(), Uniform()), log).callback_metrics["sampler/window_low"] == 15 / 16


@pytest.mark.parametrize("setting", [namedtuple("Pair", "a b")(1, 2), {np.int64(1): 2}, torch.ones(2)])
def test_a_setting_that_is_no_plain_value_spoils_nothing(log, setting):
    class Keeping(Recommender):
        def __init__(self, *parts, own=None, **settings):
            super().__init__(*parts, **settings)

    saved(Keeping(MF(3), Dot(), BPR(), Uniform(), own=setting), log)
    with pytest.raises(LightrecError, match="could not hold own"):
        Keeping.load_from_checkpoint("model.ckpt")
