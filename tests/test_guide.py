"""The examples in the manual, as a reader would save and run them."""

import importlib
import os
import re
import shlex
import subprocess
import sys
from contextlib import suppress
from pathlib import Path
from unittest import SkipTest

import pytest
import yaml

from helpers import ROOT, write_item_table
from lightrec import testing

GUIDE = (ROOT / "docs/plugins.md").read_text(encoding="utf-8")
FILES = dict(re.findall(r"```\w+\n# (\S+)\n(.*?)```", GUIDE, re.DOTALL))
EXAMPLES = {
    "my_encoder.Damped": "--model.encoder",
    "my_ranker.Cooccurrence": "--model.encoder",
    "my_sequences.Latest": "--model.encoder",
    "my_gru.GRU4Rec": "--config sasrec --data.batch_size 512 --model.lr 0.01 --model.encoder",
    "my_features.Squashed": "--data.items_path items.csv --model.feature_encoder",
    "my_scorer.Euclidean": "--model.scorer",
    "my_sampler.Softmax": "--model.sampler",
    "my_pacing.Smooth": "--model.sampler Curriculum --model.sampler.pacing",
    "my_selector.ByActivity": "--model.selector",
    "my_schedule.Widening": "--model.sampler",
    "my_alignment.Decorrelated": "--model.loss",
    "my_signal.PriceGap": "--model.reranker MLP --model.signals+",
    "my_reranker.LeastSquares": "--model.reranker",
    "my_metric.Rarest": "--model.extra_metrics+",
}
LOSS_PACKAGE = ("my_loss.py", "pyproject.toml", "test_my_loss.py")


@pytest.mark.parametrize(("page", "users"), [("lightning", 1), ("runs", 30)])
def test_the_manuals_python_example_runs(log, page, users):
    log.rename("ratings.csv")
    names, text = {}, (ROOT / f"docs/{page}.md").read_text(encoding="utf-8")
    exec(re.search(r"```python\n(.*?)```", text, re.DOTALL)[1], names)
    assert names["lists"]["user"].value_counts()["count"].to_list() == [10] * users


def test_no_example_goes_untested():
    assert GUIDE.count("```python") + GUIDE.count("```toml") == len(FILES)
    assert FILES.keys() == {*LOSS_PACKAGE, *(f"{path.split('.')[0]}.py" for path in EXAMPLES)}


@pytest.mark.parametrize("class_path", EXAMPLES)
def test_an_example_conforms_and_beats_popularity(class_path, lightrec, monkeypatch, tmp_path):
    module, name = class_path.split(".")
    Path(f"{module}.py").write_text(FILES[f"{module}.py"])
    write_item_table("demo")
    Path("prices.csv").write_text("item,price\n3,2.5\nJazz: Amber Harbour,20\n")
    monkeypatch.syspath_prepend(tmp_path)
    plugin = getattr(importlib.import_module(module), name)
    suite = type("Suite", (getattr(testing, f"{plugin.kind.title().replace('_', '')}Suite"),), {"plugin": plugin})()
    for check in dir(suite):
        if check.startswith("test_"):
            with suppress(SkipTest):
                getattr(suite, check)()
    results = lightrec.fit(f"--config demo --trainer.max_epochs 8 {EXAMPLES[class_path]} {class_path}")
    assert results["validation"]["recall@20"] > 1.2 * results["baselines"]["popular"]["validation"]["recall@20"]


def test_the_loss_installs_passes_its_suite_and_trains(tmp_path):
    Path("my-loss").mkdir()
    for name in LOSS_PACKAGE:
        Path("my-loss", name).write_text(FILES[name])
    install, test, plugins, fit = re.search(r"```sh\n(.*?)```", GUIDE, re.DOTALL)[1].splitlines()

    def run(command):
        environment = {**os.environ, "PYTHONPATH": str(tmp_path / "site")}
        arguments = [sys.executable, "-m", *shlex.split(command)]
        return subprocess.run(arguments, env=environment, capture_output=True, text=True, check=True).stdout

    run(f"{install} --target site --no-index --no-build-isolation")
    assert " passed" in run(test)
    assert "my-loss" in run(plugins)
    run(f"{fit} --trainer.max_epochs 1 --out run")
    loss = yaml.safe_load(Path("run/config.yaml").read_text())["model"]["loss"]
    assert loss == {"class_path": "my_loss.Hinge", "init_args": {"margin": 0.5}}
    assert len(run("lightrec recommend run -k 3 --user jazz-fan-1").splitlines()) == 4
