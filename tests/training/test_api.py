"""`lightrec.fit`."""

import json
import logging
from pathlib import Path

import polars as pl
import pytest
import torch
import yaml
from lightning.pytorch.callbacks import Timer

from lightrec import LightrecError, fit, load
from lightrec.encoders import NGCF
from lightrec.losses import Binary

BRIEFLY = {"trainer": {"max_epochs": 2}, "report": False}


def config(run):
    return yaml.safe_load((run.path / "config.yaml").read_text())


def test_it_does_what_the_command_does(lightrec, log, capsys, caplog):
    flags = "--model.encoder.main.dim 4 --data.split random --trainer.max_epochs 2 --refit true"
    printed = lightrec(f"fit --data.path log.csv {flags} --out command").out
    caplog.set_level(logging.ERROR, "lightrec")
    run = fit(log, split="random", refit=True, trainer={"max_epochs": 2}, **{"model.encoder.main.dim": 4})
    assert capsys.readouterr().out.splitlines()[:20] == printed.splitlines()[:20]
    assert run.path.parent == Path("runs") and run.recommend().equals(load("command").recommend())
    assert (run.path / "config.yaml").read_text() == Path("command/config.yaml").read_text()
    assert {file.name for file in run.path.iterdir()} == {file.name for file in Path("command").iterdir()}
    assert logging.getLogger("lightrec").level == logging.ERROR


def test_a_frame_is_fitted_reported_and_resumed_from_the_run_alone(log):
    frame = pl.read_csv(log)
    straight = fit(log, "mf", trainer={"max_epochs": 3}, report=False)
    fit(frame.to_pandas(), "mf", "run", trainer={"max_epochs": 2})
    assert "Recommendations from a data frame" in Path("run/report.html").read_text(encoding="utf-8")
    with pytest.raises(LightrecError, match=r"cannot change data\.split"):
        fit(resume="run", split="random")
    with pytest.raises(LightrecError, match="other data"):
        fit(frame[8:], resume="run")
    assert fit(resume="run", trainer={"max_epochs": 3}, report=False).recommend().equals(straight.recommend())


def test_plugins_may_be_instances_or_classes_and_held_out_parts_frames(log):
    model = {"encoder": NGCF(dim=4, layers=1), "loss": Binary, "optimizer": torch.optim.RMSprop, "k": (5, 20)}
    run = fit(log, model=model, test=pl.LazyFrame({"user": ["u0"], "item": ["i30"]}), **BRIEFLY)
    saved = config(run)["model"]
    assert saved["encoder"]["init_args"].items() >= {"dim": 4, "layers": 1}.items() and saved["k"] == [5, 20]
    assert (saved["loss"]["class_path"], saved["optimizer"]["class_path"]) == (
        "lightrec.losses.Binary",
        "torch.optim.RMSprop",
    )
    assert json.loads((run.path / "results.json").read_text())["data"]["test"] == 1
    assert fit(resume=run, report=False).evaluate() == run.evaluate()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"epochs": 2}, r"Did you mean trainer\.max_epochs"),
        ({"seed": 2}, "Did you mean seed_everything"),
        ({"config": {"refit": True}}, "as keys"),
        ({"trainer": {"callbacks": [Timer()]}}, "cannot hold a Timer object"),
        ({"config": "demo"}, "Add name=None"),
        ({"log": [("a", "x")]}, "not a list"),
        ({"log": None}, "No data was named"),
    ],
)
def test_a_mistake_is_named_and_leaves_no_run(log, arguments, message):
    with pytest.raises(LightrecError, match=message):
        fit(**{"log": pl.read_csv(log), **arguments})
    assert not Path("runs").exists()
