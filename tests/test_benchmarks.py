"""The benchmarks are too long for CI, so these run their parts on a small log."""

import functools
import inspect
import json
import re
import runpy
from pathlib import Path
from types import SimpleNamespace

import pytest
from torch.optim import Adam

import gowalla
import negatives
import records
import runs
import timing
from helpers import ROOT
from lightrec import Recommender
from lightrec.cli import main
from lightrec.training import clock
from lightrec.training.config.presets import presets


@pytest.fixture
def takes(monkeypatch):
    """A fake clock. `takes(owner, name, 3, 1)` makes the first call of that function last 3 seconds, the next 1."""
    now = [0]
    for module in (timing, clock):
        monkeypatch.setattr(module, "time", SimpleNamespace(perf_counter=lambda: now[0]))

    def slow_down(owner, name, *seconds):
        work, left = getattr(owner, name), list(seconds)

        @functools.wraps(work)
        def slow_work(*given, **named):
            now[0] += left.pop(0)
            return work(*given, **named)

        monkeypatch.setattr(owner, name, slow_work)

    return slow_down


def test_one_command_lists_the_benchmarks_and_the_manual_names_each(capsys, monkeypatch):
    monkeypatch.setattr("sys.argv", ["benchmarks"])
    runpy.run_path(str(ROOT / "benchmarks/__main__.py"), run_name="__main__")
    listed = set(re.findall(r"^  (\w+) ", capsys.readouterr().out, re.MULTILINE))
    manual = "".join(page.read_text() for page in (ROOT / "docs").glob("*.md"))
    assert "gowalla" in listed and listed == set(re.findall(r"python benchmarks (\w+)", manual))


def test_the_gowalla_table_has_every_recipe_and_no_other():
    recipes = {name for name in presets() if name.startswith("gowalla/") and not name.endswith("-paper")}
    assert {f"gowalla/{name}" for name in (*gowalla.PUBLISHED, *records.RECIPES)} == recipes


def test_the_step_timer_takes_one_step_to_warm_up(log, takes):
    takes(Recommender, "training_step", 100, 2, 4)
    assert timing.lightrec_step(["--config=lightgcn", f"--data.path={log}"], steps=2)() == 3


def test_lightnings_share_leaves_out_both_passes_and_adam(log, takes):
    takes(Recommender, "training_step", 1, 1)
    takes(Recommender, "backward", 2, 2)
    takes(inspect.getmodule(Adam), "adam", 4, 4)
    takes(Recommender, "on_train_batch_start", 9, 9)
    assert timing.lightning_share(["--config=lightgcn", f"--data.path={log}"], steps=2) == 9 / 16


def test_a_fit_that_was_cut_off_carries_on_and_is_then_kept(log):
    main(["fit", "--config=mf", f"--data.path={log}", "--trainer.max_epochs=1", "--out=run"])
    config = Path("run/config.yaml")
    config.write_text(config.read_text().replace("max_epochs: 1\n", "max_epochs: 2\n"))
    Path("run/results.json").unlink()

    fitted = runs.fit(["--never-read"], Path("run"))
    assert fitted.curves["epoch"].to_list() == [1, 2]
    assert fitted.results == json.loads(Path("run/results.json").read_text())

    config.unlink()  # another fit would now fail
    assert runs.fit(["--never-read"], Path("run")).results == fitted.results
    with pytest.raises(SystemExit, match="other settings"):
        runs.fit(["--config=mf"], Path("run"))


def test_a_table_lays_keys_over_presets(log):
    models = {"plain": ["itemknn", {}], "few": ["itemknn", {"model.encoder.neighbours": 1}]}
    rows = runs.table(models, [f"--sets={log}", "--seeds=1", "--metric=ndcg@20"], Path("out"))
    assert rows.select("model", "is_best").rows() == [("plain", True), ("few", False)]


def test_a_cell_holds_the_mean_and_the_spread_over_seeds():
    seeds = [runs.Fitted(None, {"test": {"recall@20": recall}}, None, 0) for recall in (0.1, 0.2, 0.3)]
    assert negatives.cell(seeds, "test") == ".2000 ± .1000"
    assert negatives.cell(seeds[:1], "test") == ".1000"
