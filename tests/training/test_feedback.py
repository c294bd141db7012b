"""What plugins hear of earlier epochs."""

import polars as pl
import pytest

from helpers import recommender, trainer
from lightrec import InteractionData, Recommender
from lightrec.samplers import Uniform


class Listener(Uniform):
    def observe(self, epochs):
        self.heard = list(map(dict, epochs))
        for row in epochs:
            row.clear()  # which must not reach the record


def test_a_plugin_hears_each_earlier_epoch_also_after_a_resume(log):
    unbroken, first = recommender(sampler=Listener()), trainer(max_epochs=2)
    trainer(max_epochs=4).fit(unbroken, InteractionData(log))
    first.fit(model := recommender(sampler=Listener()), InteractionData(log))
    first.save_checkpoint("two.ckpt")
    assert len(model.sampler.heard) == 1 and len(unbroken.sampler.heard) == 3
    assert unbroken.sampler.heard[2].keys() >= {"train/loss", "sampler/hardness", "validation/recall@20"}

    resumed = Recommender.load_from_checkpoint("two.ckpt", sampler=Listener())
    trainer(max_epochs=4).fit(resumed, InteractionData(log), ckpt_path="two.ckpt")
    assert len(resumed.sampler.heard) == 3 and resumed.sampler.heard[0] == model.sampler.heard[0]
    assert resumed.sampler.heard[1]["train/loss"] == pytest.approx(first.callback_metrics["train/loss"].item())


def test_the_learning_rate_and_the_gradients_norm_are_curves(lightrec, log):
    sgd = "--model.optimizer sgd --model.lr 0.5 --model.lr_schedule linear --stopping.patience null"
    lightrec.fit(f"--config mf --data.path log.csv {sgd} --trainer.max_epochs 2")
    curves = pl.read_csv("run/metrics.csv")
    assert curves["optimizer/lr"].to_list() == [0.5, 0.25]
    best, last = (Recommender.load_from_checkpoint(f"run/{name}.ckpt").encoder.table for name in ("best", "last"))
    assert curves["optimizer/gradient_norm"][1] == pytest.approx((last - best).norm().item() / 0.25, rel=1e-2)
