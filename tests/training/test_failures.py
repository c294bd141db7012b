"""Kills, signals, full disks, rivals and runs that cannot be trusted."""

import os
import resource
import signal
import subprocess
import sys
from pathlib import Path

import pytest
import torch
import yaml
from lightning.pytorch import Callback

from helpers import ROOT
from lightrec.module import Recommender
from lightrec.support.files import locked

QUICK = "--config mf --data.path log.csv --model.encoder.dim 8"


def contents(folder):
    return {path.name: path.read_bytes() for path in Path(folder).iterdir()}


def test_fits_that_are_killed_at_random_end_as_an_unbroken_one():
    done = subprocess.run([sys.executable, ROOT / "benchmarks/kills.py", "--kills=2"], capture_output=True, text=True)
    assert done.stdout.startswith("2 kills"), done.stderr


@pytest.mark.parametrize(("number", "epoch"), [(signal.SIGINT, 0), (signal.SIGTERM, 1)])
def test_a_signal_leaves_a_resumable_run_and_says_how(lightrec, log, monkeypatch, number, epoch):
    def send(model, *_):
        if model.current_epoch == epoch:
            os.kill(os.getpid(), number)

    lightrec.fit(f"{QUICK} --trainer.max_epochs 3", out="straight")
    earlier = signal.signal(number, signal.default_int_handler)  # a background job starts out ignoring Ctrl-C
    with monkeypatch.context() as patch:
        patch.setattr(Recommender, "on_train_batch_end", send)
        outcome = lightrec.attempt(f"fit {QUICK} --trainer.max_epochs 3 --report false --out 'my run'")
    signal.signal(number, earlier)
    assert outcome.status == 128 + number
    lightrec(outcome.err.rpartition("To carry on: lightrec ")[2])
    tables = (torch.load(f"{run}/last.ckpt")["state_dict"]["encoder.table"] for run in ("straight", "my run"))
    assert torch.equal(*tables)


def test_a_full_disk_keeps_what_was_there(lightrec, log):
    lightrec.fit(f"{QUICK} --trainer.max_epochs 1")
    lightrec("recommend run --output lists.csv")
    before, lists, limits = contents("run"), Path("lists.csv").read_text(), resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (6000, limits[1]))
    try:
        messages = [
            lightrec.refusal("fit --resume run --trainer.max_epochs 2"),
            lightrec.refusal("recommend run -k 20 --output lists.csv"),
        ]
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert all("could not be written, and is as it was: File too large" in message for message in messages)
    assert contents("run") | {"config.yaml": None} == before | {"config.yaml": None}
    assert Path("lists.csv").read_text() == lists
    assert "of 2;" in lightrec("fit --resume run").out


@pytest.mark.parametrize(("suffix", "users"), [("jsonl", ""), ("parquet", ""), ("xlsx", ""), ("xlsx", "--user u1")])
def test_a_full_disk_is_named_for_any_format(lightrec, log, suffix, users):
    lightrec.fit("--config popular --data.path log.csv")
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (1000, limits[1]))
    try:
        message = lightrec.refusal(f"recommend run -k 1 {users} --output lists.{suffix}")
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert "could not be written" in message and "File too large" in message and not list(Path().glob("*lists*"))


def test_someone_elses_search_imports_nothing_of_theirs(lightrec, log, monkeypatch):
    Path("space.yaml").write_text("model.lr: [0.1]")
    lightrec(f"tune {QUICK} --model.loss BPR --trainer.max_epochs 1 --space space.yaml --trials 1 --out search")
    Path("theirs.py").write_text("open('executed', 'w')")
    study = Path("search/study.log")
    study.write_text(study.read_text().replace('"BPR"', '"theirs.Loss"'))
    monkeypatch.setattr(sys, "path", [entry for entry in sys.path if entry])
    assert "theirs" in lightrec.refusal("tune --resume search") and not Path("executed").exists()


def test_a_resume_is_refused_beside_another_or_from_a_bad_checkpoint(lightrec, log):
    lightrec.fit(f"{QUICK} --trainer.max_epochs 1")
    with locked(Path("run")):
        assert "Another lightrec is working in run" in lightrec.refusal("fit --resume run")
    last = Path("run/last.ckpt")
    newer = torch.load(last)
    newer["lightrec"]["format_version"] += 1
    last.unlink()
    assert "last.ckpt does not exist" in lightrec.refusal("fit --resume run")
    torch.save(newer, last)
    assert "Upgrade lightrec" in lightrec.refusal("fit --resume run")
    last.write_bytes(last.read_bytes()[:999])
    assert "last.ckpt is damaged" in lightrec.refusal("fit --resume run")


def test_someone_elses_run_imports_nothing_of_theirs(lightrec, log, monkeypatch):
    lightrec.fit(f"{QUICK} --trainer.max_epochs 1")
    Path("theirs.py").write_text("open('executed', 'w')")
    config = Path("run/config.yaml")
    config.write_text(config.read_text().replace("lightrec.losses.BPR", "theirs.Loss"))
    monkeypatch.setattr(sys, "path", [entry for entry in sys.path if entry])
    assert "If you trust that code" in lightrec.refusal("fit --resume run")

    saved = torch.load("run/best.ckpt")
    saved["lightrec"]["parts"]["scorer"] = {"plugin": "Dot", "kind": "scorer", "module": "theirs", "settings": {}}
    torch.save(saved, "run/best.ckpt")
    monkeypatch.syspath_prepend(Path.cwd())  # as in a notebook
    assert "If you trust that code" in lightrec.refusal("recommend run")

    torch.save({**saved, "extra": Payload()}, "run/best.ckpt")
    assert "not a lightrec checkpoint" in lightrec.refusal("recommend run")
    assert not Path("executed").exists()


class Payload:
    def __reduce__(self):
        return os.mkdir, ("executed",)


class Tracker(Callback):
    def __init__(self, api_key: str | None = None, address: str = ""):
        pass


def test_secrets_stay_out_of_the_run(lightrec, log):
    settings = {"api_key": "hunter2", "address": "https://me:hunter2@example.invalid/api"}
    tracker = {"class_path": f"{__name__}.Tracker", "init_args": settings}
    Path("a.yaml").write_text(yaml.dump({"trainer": {"callbacks": [tracker], "max_epochs": 1}}))
    lightrec(f"fit {QUICK} --config a.yaml --out run")
    assert not any(b"hunter2" in stored for stored in contents("run").values())
    assert "https://example.invalid/api" in Path("run/config.yaml").read_text()


def test_a_terminal_obeys_nothing_in_a_file(lightrec):
    Path("log.csv").write_text("who\x1b[2J,what\na,b\n")
    assert r"who\x1b[2J" in lightrec.refusal("fit --data.path log.csv")
