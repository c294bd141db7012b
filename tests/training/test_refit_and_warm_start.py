import json
import shutil
from pathlib import Path

import polars as pl
import pytest
import torch
from torch.testing import assert_close

from helpers import given_split, named_edges, recommender
from lightrec import InteractionData, LightrecWarning, load
from lightrec.encoders import MF, NGCF, Blend, LightGCN, Popular
from lightrec.storage import checkpoint
from lightrec.training.recorder import Recorder
from lightrec.training.warm_start import copy_weights, without_leaks

QUICK = "--config lightgcn --data.path log.csv --model.encoder.dim 8 --data.batch_size 64"


def table(path):
    return checkpoint.read(path)["state_dict"]["encoder.table"]


def test_a_refit_is_a_fit_on_the_whole_log_for_the_chosen_epochs(lightrec, log):
    weighted = f"{QUICK} --data.weight_column time"
    results = lightrec.fit(f"{weighted} --trainer.max_epochs 30 --stopping.patience 2 --refit true")
    assert results["epochs"]["best"] < results["epochs"]["trained"] and results["refit"] == {"train": 240, "test": {}}
    lightrec.fit(f"{weighted} --data.split none --trainer.max_epochs {results['epochs']['best']}", out="whole")
    assert_close(table("run/refit.ckpt"), table("whole"))
    assert lightrec("recommend run").out == lightrec("recommend whole").out != lightrec("recommend run/best.ckpt").out
    assert load("run").evaluate() == results["test"] and not Path("run/refitting").exists()


def test_a_refit_can_be_added_later_and_is_then_part_of_the_run(lightrec, log):
    lightrec.fit(f"{QUICK} --trainer.max_epochs 1")
    lightrec("fit --resume run --refit true")
    assert "refit: true" in Path("run/config.yaml").read_text() and Path("run/refit.ckpt").exists()


def test_a_given_test_file_stays_out_of_the_refit(lightrec, log):
    Path("test.csv").write_text("user,item\nu0,i2\nu1,i12\n")
    results = lightrec.fit("--config itemknn --data.path log.csv --data.test_path test.csv --refit true")
    whole = lightrec.fit("--config itemknn --data.path log.csv --data.test_path test.csv --data.split none", "whole")
    assert results["refit"] == {"train": 240, "test": whole["test"]}


def test_a_refit_that_was_cut_off_is_not_served_and_carries_on(lightrec, log, monkeypatch):
    arguments = f"{QUICK} --data.split none --trainer.max_epochs 4 --model.lr_schedule cosine --refit true"
    lightrec.fit(arguments, out="straight")
    with monkeypatch.context() as patch:
        patch.setattr(
            Recorder, "on_train_epoch_start", lambda self, *_: 1 / (self.last_epoch is None or len(self.curves) < 2)
        )
        with pytest.raises(ZeroDivisionError):
            lightrec.fit(arguments)
    assert Path("run/results.json").exists() and not Path("run/refit.ckpt").exists()
    assert "Epoch 3/4" in (progress := lightrec("fit --resume run").err) and "Epoch 2/4" not in progress
    assert_close(table("run/refit.ckpt"), table("straight/refit.ckpt"))
    lightrec("fit --resume run --trainer.max_epochs 5 --refit false")
    assert not Path("run/refit.ckpt").exists()


def test_weights_are_matched_by_id_and_new_nodes_start_from_their_neighbours():
    old, new = recommender(NGCF(dim=4, layers=1)), recommender(NGCF(dim=4, layers=1))
    old.bind(given_split("bx by cy dz", test="ax").dataset)
    new.bind(given_split("ax ay cw cy bw ev").dataset)
    initial = new.encoder.table.detach().clone()
    copy_weights(old.parts, new.parts)
    before, after = (
        dict(zip("abcdxyz", old.encoder.table, strict=True)),
        dict(zip("abcevwxy", new.encoder.table, strict=True)),
    )
    assert all(torch.equal(after[node], before[node]) for node in "bcxy")
    assert_close(after["a"], (before["x"] + before["y"]) / 2)  # it was only in the test file
    assert_close(after["w"], (before["b"] + before["c"]) / 2)
    assert_close(new.encoder.table[3:5], initial[3:5])  # e and v know only each other
    assert_close(new.encoder.convolutions.state_dict(), old.encoder.convolutions.state_dict())


def test_tomorrows_fit_starts_ahead_and_holds_out_nothing_that_today_trained_on(lightrec, log):
    random = f"{QUICK} --data.split random"
    lightrec.fit(f"{random} --trainer.max_epochs 15 --data.validation_share 0", out="today")
    log.write_text(log.read_text() + "".join(f"u{user},fresh,9\na{user},i{user},9\n" for user in range(0, 12, 3)))
    cold = lightrec.fit(f"{random} --trainer.max_epochs 1", out="cold")
    warm = lightrec.fit(f"{random} --trainer.max_epochs 1 --init-from today")
    losses = [pl.read_csv(f"{run}/metrics.csv")["train/ranking"][0] for run in ("run", "cold")]
    assert losses[0] < losses[1] / 2 and warm["data"]["train"] > cold["data"]["train"]
    today, tomorrow = (checkpoint.restore(run).dataset for run in ("today", "run"))
    held_out = {edge for part in ("validation", "test") for edge in named_edges(tomorrow, part)}
    assert held_out and not held_out & set(named_edges(today, "train"))

    lightrec.fit("--config run/config.yaml --trainer.max_epochs 2", out="straight")
    shutil.rmtree("today")
    lightrec("fit --resume run --trainer.max_epochs 2")
    assert_close(table("run/last.ckpt"), table("straight/last.ckpt"))


@pytest.mark.parametrize("columns", [["user", "item", "time"], ["user", "item"]])
def test_with_repeats_only_the_very_events_that_were_trained_on_leave_the_held_out_parts(columns):
    log = pl.DataFrame({"user": list("aaaabbbb"), "item": list("xxxxyyyy"), "time": [1, 2, 3, 4, 6, 7, 8, 9]})[columns]

    def split(**shares):
        return InteractionData.from_frames(log, split="leave_one_out", repeats=True, **shares).dataset

    assert without_leaks(split(), split()).events.labels.tolist() == [0, 0, 1, 2] * 2
    with pytest.warns(LightrecWarning, match="trained on most held-out edges"):
        assert without_leaks(split(), split(validation_share=0)).events.labels.tolist() == [0, 0, 0, 2] * 2


def test_a_start_that_cannot_work_says_why(lightrec, log):
    lightrec.fit(f"{QUICK} --trainer.max_epochs 1", out="today")
    for arguments, message in {
        f"{QUICK} --model.encoder.dim 4": "encoder.table is (66, 8) in the run of --init-from, but (66, 4) here",
        "--config ease --data.path log.csv": "LightGCN and EASE have none in common",
        "--config demo": "knows none of this log's items",
    }.items():
        assert message in lightrec.refusal(f"fit {arguments} --init-from today --out run")
    assert "does not exist" in lightrec.refusal(f"fit {QUICK} --init-from never --out run")
    assert not Path("run").exists()


def test_lightnings_own_loggers_get_the_config_and_the_test_metrics(lightrec, log):
    logger = json.dumps({"class_path": "CSVLogger", "init_args": {"save_dir": "logs"}})
    results = lightrec.fit(f"{QUICK} --trainer.max_epochs 1 --trainer.logger '{logger}'")
    (folder,) = Path("logs").glob("*/version_0")
    assert "model.encoder.dim: 8" in (folder / "hparams.yaml").read_text()
    assert pl.read_csv(folder / "metrics.csv")["test/ndcg@20"][-1] == pytest.approx(results["test"]["ndcg@20"])


class Biased(MF):
    def setup(self, graph):
        super().setup(graph)
        self.of_users, self.of_items = (torch.nn.Parameter(torch.randn(n)) for n in (graph.num_users, graph.num_items))


def test_with_as_many_users_as_items_each_keeps_its_own_weight():
    old, new = recommender(Biased(2)), recommender(Biased(2))
    old.bind(given_split("bx cy").dataset)
    new.bind(given_split("ax by cz").dataset)
    copy_weights(old.parts, new.parts)
    assert_close(new.encoder.of_users[1:], old.encoder.of_users)
    assert_close(new.encoder.of_items[:2], old.encoder.of_items)


@pytest.mark.parametrize("blend_first", [False, True])
def test_a_blend_and_its_trained_member_start_each_other(blend_first):
    plain, blend = recommender(LightGCN(4)), recommender(Blend(LightGCN(4), [Popular()]))
    for model in (plain, blend):
        model.bind(given_split("ax by").dataset)
    old, new = (blend, plain) if blend_first else (plain, blend)
    expected = next(old.parameters()).detach().clone()
    copy_weights(old.parts, new.parts)
    assert_close(next(new.parameters()), expected)


def test_a_warm_start_takes_the_earlier_runs_refit(lightrec, log):
    lightrec.fit(f"{QUICK} --trainer.max_epochs 2 --refit true", out="today")
    unmoved = f"fit {QUICK} --trainer.max_epochs 1 --model.lr 1e-12 --report false"
    assert "--init-from RUN/best.ckpt" in lightrec(f"{unmoved} --init-from today --out run").err
    lightrec(f"{unmoved} --init-from today/best.ckpt --out from-best")
    assert_close(table("run"), table("today/refit.ckpt"))
    assert_close(table("from-best"), table("today/best.ckpt"))
