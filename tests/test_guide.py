"""The examples in the manual, as a reader would save and run them."""

import importlib
import re
from contextlib import suppress
from pathlib import Path
from unittest import SkipTest

import pytest

from helpers import ROOT
from lightrec import testing

GUIDE = (ROOT / "docs/plugins.md").read_text(encoding="utf-8")
FILES = dict(re.findall(r"```\w+\n# (\S+)\n(.*?)```", GUIDE, re.DOTALL))
EXAMPLES = {
    "my_loss.Hinge": "--model.loss",
    "my_ranker.Cooccurrence": "--model.encoder",
    "my_sequences.Latest": "--model.encoder",
    "my_als.ImplicitALS": "--model.encoder",
    "my_gru.GRU4Rec": "--config sasrec --data.batch_size 512 --model.lr 0.01 --model.encoder",
    "my_schedule.Widening": "--model.sampler",
    "my_signal.PriceGap": "--model.reranker MLP --model.signals+",
}


@pytest.mark.parametrize(("page", "users"), [("lightning", 1), ("runs", 30)])
def test_the_manuals_python_example_runs(log, page, users):
    log.rename("ratings.csv")
    names, text = {}, (ROOT / f"docs/{page}.md").read_text(encoding="utf-8")
    exec(re.search(r"```python\n(.*?)```", text, re.DOTALL)[1], names)
    assert names["lists"]["user"].value_counts()["count"].to_list() == [10] * users


def test_no_example_goes_untested():
    assert GUIDE.count("```python") + GUIDE.count("```toml") == len(FILES)
    assert FILES.keys() == {f"{path.split('.')[0]}.py" for path in EXAMPLES}


@pytest.mark.parametrize("class_path", EXAMPLES)
def test_an_example_conforms_and_beats_popularity(class_path, lightrec, monkeypatch, tmp_path):
    module, name = class_path.split(".")
    Path(f"{module}.py").write_text(FILES[f"{module}.py"])
    Path("prices.csv").write_text("item,price\n3,2.5\nJazz: Amber Harbour,20\n")
    monkeypatch.syspath_prepend(tmp_path)
    plugin = getattr(importlib.import_module(module), name)
    suite = type("Suite", (getattr(testing, f"{plugin.kind.title().replace('_', '')}Suite"),), {"plugin": plugin})()
    for check in dir(suite):
        if check.startswith("test_"):
            with suppress(SkipTest):
                getattr(suite, check)()
    results = lightrec.fit(
        f"--config demo --trainer.max_epochs 8 --trainer.check_val_every_n_epoch 8 {EXAMPLES[class_path]} {class_path}"
    )
    assert results["validation"]["recall@20"] > 1.2 * results["baselines"]["popular"]["validation"]["recall@20"]
