import csv
import json
import shutil
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest
import torch
import yaml

from helpers import MODEL_PRESETS, needs_data
from lightrec.storage.folder import claimed

QUICK = "--config lightgcn --data.path log.csv --model.encoder.dim 8 --data.batch_size 64"


def weights(path):
    return torch.load(path, weights_only=True)["state_dict"]


def curves(run="run"):
    return list(csv.DictReader(Path(run, "metrics.csv").read_text().splitlines()))


def contents(folder):
    return {path.name: path.read_bytes() for path in Path(folder).iterdir()}


def test_the_demo_beats_popularity_and_leaves_a_whole_run(lightrec):
    outcome = lightrec("fit --config demo")
    (run,) = Path("runs").iterdir()
    assert set(contents(run)) == {"config.yaml", "best.ckpt", "last.ckpt", "metrics.csv", "results.json", "report.html"}
    results = json.loads((run / "results.json").read_text())
    ours, popular = results["test"]["recall@20"], results["baselines"]["popular"]["test"]["recall@20"]
    assert ours > 1.5 * popular > 0
    assert f"{ours:.4f}" in outcome.out and f"{popular:.4f}" in outcome.out and "synthetic" in outcome.err
    assert f"LightGCN's test recall@20 is {ours / popular:.2f} times popularity's." in outcome.out
    assert f"{ours:.4f}" in lightrec(f"test {run}").out
    assert results["data"].keys() >= {"users", "items", "train", "validation", "test"}
    assert 0 < results["seconds"]["train"] < results["seconds"]["total"]
    best = max(float(row["validation/recall@20"]) for row in curves(run))
    assert results["validation"]["recall@20"] == pytest.approx(best)


@pytest.mark.parametrize(
    "preset", [name for name in MODEL_PRESETS if name not in ("default", "trending", "buy-again", "recently-viewed")]
)
def test_every_preset_learns_the_demos_tastes(lightrec, preset):
    epochs, every = (10, 1) if preset in ("ncf", "simgcl") else (4, 4)  # those two need their best epoch
    flags = f"--data.name demo --trainer.max_epochs {epochs} --trainer.check_val_every_n_epoch {every}"
    results = lightrec.fit(f"--config {preset} {flags}")
    ratio = results["test"]["recall@20"] / results["baselines"]["popular"]["test"]["recall@20"]
    assert ratio == 1 if preset == "popular" else ratio > 1.3


@needs_data
def test_popularity_has_its_published_metrics_on_gowalla(lightrec):
    metrics = lightrec.fit("--config popular --data.name gowalla --data.split none")["test"]
    assert (metrics["recall@20"], metrics["ndcg@20"]) == pytest.approx((0.0416, 0.0316), abs=2e-4)


def test_the_saved_config_repeats_the_run_from_anywhere(lightrec, log, monkeypatch):
    first = lightrec.fit(f"{QUICK} --trainer.max_epochs 2 --seed_everything 5 --model.sampler CuCo")
    config = yaml.safe_load(Path("run/config.yaml").read_text())
    assert config["model"]["encoder"]["init_args"]["dim"] == 8 and config["format_version"] == 3
    Path("elsewhere").mkdir()
    monkeypatch.chdir("elsewhere")
    assert lightrec.fit("--config ../run/config.yaml")["test"] == first["test"]
    torch.testing.assert_close(weights("run/last.ckpt"), weights("../run/last.ckpt"), rtol=0, atol=0)


def test_two_fits_in_one_folder_each_get_their_own_run(lightrec, log, monkeypatch):
    monkeypatch.setattr("lightrec.storage.folder.time", SimpleNamespace(strftime=lambda _: "the-same-second"))
    text = "data: {path: log.csv}\nmodel: {encoder: Popular}\n"
    Path("config.yaml").write_text(text)
    lightrec("fit --config config.yaml")
    lightrec("fit --config config.yaml")
    assert len(list(Path("runs").glob("*/config.yaml"))) == 2 and Path("config.yaml").read_text() == text


def test_an_existing_run_is_never_damaged(lightrec, log):
    lightrec.fit(f"{QUICK} --trainer.max_epochs 1")
    before = contents("run")
    assert "never overwritten" in lightrec.refusal(f"fit {QUICK} --out run")
    assert "cannot change model" in lightrec.refusal("fit --resume run --model.encoder.layers 1")
    for key, value in {"seed_everything": 1, "data.batch_size": 32, "stopping.monitor": "ndcg@20"}.items():
        assert f"cannot change {key}" in lightrec.refusal(f"fit --resume run --{key} {value}")
    assert "other data" in lightrec.refusal("fit --resume run --data.weight_column time")
    log.write_text(log.read_text().replace("u7,", "u77,"))
    assert "other data" in lightrec.refusal("fit --resume run --trainer.max_epochs 2")
    assert contents("run") == before


def test_a_running_fit_holds_its_folder(lightrec, log):
    with claimed(Path("run"), "another: fit"):
        assert "never overwritten" in lightrec.refusal(f"fit {QUICK} --out run")
        assert Path("run/config.yaml").read_text() == "another: fit"


def test_a_fit_killed_in_its_first_epoch_starts_again(lightrec, log):
    straight = lightrec.fit(f"{QUICK} --trainer.max_epochs 2", out="straight")
    Path("killed").mkdir()
    shutil.copy("straight/config.yaml", "killed")
    lightrec("fit --resume killed")
    assert json.loads(Path("killed/results.json").read_text())["test"] == straight["test"]


def test_without_validation_the_last_epoch_is_kept(lightrec, log):
    results = lightrec.fit(f"{QUICK} --data.split none --trainer.max_epochs 3")
    assert results["epochs"] == {"best": 3, "trained": 3} and results["validation"] == results["test"] == {}
    torch.testing.assert_close(weights("run/best.ckpt"), weights("run/last.ckpt"))
    assert "has no test edges" in lightrec.refusal("test run")


@pytest.mark.parametrize(
    "parts",
    [
        "--model.encoder NGCF --model.encoder.edge_dropout 0.2 --data.sampling user",
        "--model.sampler Curriculum --model.sampler.pacing.epochs 3",
    ],
)
def test_resuming_is_the_same_as_carrying_on(lightrec, log, parts):
    straight = lightrec.fit(f"{QUICK} {parts} --trainer.max_epochs 4", out="straight")
    lightrec.fit(f"{QUICK} {parts} --trainer.max_epochs 2", out="halted")
    shutil.move("halted", "moved")
    lightrec("fit --resume moved --trainer.max_epochs 4")
    for name in ("best.ckpt", "last.ckpt"):
        torch.testing.assert_close(weights(f"moved/{name}"), weights(f"straight/{name}"), rtol=0, atol=1e-6)
    untimed = [[{**row, "seconds": None} for row in curves(run)] for run in ("moved", "straight")]
    assert untimed[0] == untimed[1]
    assert json.loads(Path("moved/results.json").read_text())["epochs"] == straight["epochs"]


def test_each_epoch_logs_the_window_and_the_diagnostics(lightrec):
    curriculum = "--model.sampler Curriculum --model.sampler.end [1,1] --model.sampler.pacing.epochs 2"
    lightrec.fit(f"--config demo --trainer.max_epochs 3 {curriculum}", out="hard")
    lightrec.fit("--config demo --trainer.max_epochs 3", out="uniform")
    assert [float(row["sampler/window_low"]) for row in curves("hard")] == [0.5, 1, 1]
    hard, uniform = ({name: float(value) for name, value in curves(run)[-1].items()} for run in ("hard", "uniform"))
    assert hard["sampler/hardness"] == pytest.approx(16 / 17, abs=0.02)
    assert uniform["sampler/hardness"] == pytest.approx(0.5, abs=0.03)
    assert hard["sampler/validation_positives"] > 2 * uniform["sampler/validation_positives"] > 0
    assert hard["sampler/no_gradient"] < uniform["sampler/no_gradient"]


def test_an_earlier_run_teaches_unless_it_saw_held_out_edges(lightrec, log):
    student = f"{QUICK} --trainer.max_epochs 2 --model.sampler Hacohen --model.sampler.teacher"
    lightrec.fit(f"{QUICK} --trainer.max_epochs 1 --data.split none", out="saw-all")
    assert "trained on 60 edges that this run holds out" in lightrec.refusal(f"fit {student} saw-all")
    assert "An untrained MF cannot teach" in lightrec.refusal(f"fit {student} MF")
    assert not Path("runs").exists()

    lightrec.fit(f"{QUICK} --trainer.max_epochs 20 --stopping.patience null --stopping.monitor ndcg@20", "teacher")
    lightrec.fit(f"{student} teacher")
    lightrec.fit(f"{student} Popular", out="other")
    assert curves("run")[-1]["train/loss"] != curves("other")[-1]["train/loss"]
    sampler = yaml.safe_load(Path("run/config.yaml").read_text())["model"]["sampler"]
    assert sampler["init_args"]["teacher"] == str(Path("teacher").absolute())
    lightrec("fit --resume run --trainer.max_epochs 3")
    shutil.rmtree("teacher")
    assert len(lightrec("recommend run --user u1").rows) == 10


def test_help_and_version_come_before_the_slow_imports():
    for flag, expected in [("--help", "recommend"), ("--version", "lightrec 0.")]:
        command = [sys.executable, "-X", "importtime", "-m", "lightrec", flag]
        done = subprocess.run(command, capture_output=True, text=True, check=True)
        assert expected in done.stdout and "torch" not in done.stderr
