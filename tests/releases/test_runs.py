"""Runs of the first release must open whole, give what they gave then, and resume as they would have."""

import hashlib
import io
import json
import shutil
from pathlib import Path

import polars as pl
import pytest
import torch
import yaml
from polars.testing import assert_frame_equal
from torch.testing import assert_close

from helpers import ROOT, recommender, trainer
from lightrec import InteractionData, Recommender, load
from lightrec.encoders import MF
from lightrec.storage import checkpoint
from record import LISTS, RUNS

RELEASE = ROOT / "tests/releases/1"


@pytest.fixture(params=["run", *RUNS])
def run(request):
    """In the current folder, beside its log. `run` is a blend of fixed weights, on a log with its own columns."""
    shutil.copytree(RELEASE if request.param == "run" else RELEASE / "runs", ".", dirs_exist_ok=True)
    return request.param


def results(run):
    return json.loads(Path(run, "results.json").read_text())


def assert_same_lists(printed, expected):
    sources = (io.StringIO(printed), expected)
    found, expected = (pl.read_csv(source, infer_schema=False).cast({"score": float}) for source in sources)
    assert_frame_equal(found, expected, abs_tol=1e-4, rel_tol=1e-3)


def test_its_lists_metrics_and_report(lightrec, run):
    Path("log.csv").unlink()
    for name, command in LISTS.items():
        assert_same_lists(lightrec(command.format(run)).out, name if run == "run" else f"{run}-expected/{name}")
    for part in ("validation", "test"):
        assert load(run).evaluate(part) == pytest.approx(results(run)[part])
    lightrec(f"report {run}")
    assert f"{results(run)['test']['ndcg@20']:.4f}" in Path(run, "report.html").read_text(encoding="utf-8")


def test_its_config_repeats_it(lightrec, run):
    again = lightrec.fit(f"--config {run}/config.yaml", out="again")
    assert again["data"] == results(run)["data"] and again.get("refit") == results(run).get("refit")
    assert again["test"] == pytest.approx(results(run)["test"])


def test_it_resumes(lightrec, run):
    earlier = pl.read_csv(f"{run}/metrics.csv")
    lightrec(f"fit --resume {run} --trainer.max_epochs 3")
    curves = pl.read_csv(f"{run}/metrics.csv").select(earlier.columns)  # later releases add others
    if run == "run":
        assert_frame_equal(curves[:-1], earlier)
    else:
        expected = pl.read_csv(f"{run}-expected/resumed-metrics.csv")
        assert_frame_equal(curves.drop("seconds"), expected.drop("seconds"), check_column_order=False, abs_tol=1e-4)
        assert_same_lists(lightrec(f"recommend {run} -k 3").out, f"{run}-expected/resumed-lists.csv")


def test_a_class_path_through_a_module_that_has_moved_still_resolves(lightrec):
    Path("a.yaml").write_text("model: {encoder: {class_path: lightrec.encoders.knn.ItemKNN}}")
    assert "class_path: lightrec.encoders.ItemKNN" in lightrec("fit --config a.yaml --print_config").out


def test_a_search_resumes(lightrec):
    shutil.copytree(RELEASE / "runs", ".", dirs_exist_ok=True)
    lightrec("tune --resume search --trials 2")
    assert pl.read_csv("search/trials.csv")["state"].to_list() == ["complete"] * 2


def test_the_plugin_packages_that_the_tests_run_are_the_released_ones():
    for digest, path in map(str.split, (RELEASE / "plugins.sha256").read_text().splitlines()):
        assert hashlib.sha256((ROOT / path).read_bytes()).hexdigest() == digest, f"Keep and test the old {path} too."


@pytest.fixture
def leaky():
    """A run whose split by date, with `min_weight`, the present protocol would make otherwise."""
    shutil.copytree(RELEASE / "runs", ".", dirs_exist_ok=True)
    return "weights"


def test_it_resumes_from_its_stored_split_and_keeps_its_protocol(lightrec, leaky):
    before = results(leaky)["data"]
    Path("log.csv").write_text("user,item,date,rating\n")
    assert "cannot change data.min_weight" in lightrec.refusal(f"fit --resume {leaky} --data.min_weight 2")
    for epochs in (3, 4):  # the second time, from the present format
        lightrec(f"fit --resume {leaky} --trainer.max_epochs {epochs}")
        assert (results(leaky)["data"], results(leaky)["protocol"], results(leaky)["format_version"]) == (before, 1, 2)


def test_compare_refuses_to_mix_protocols(lightrec, leaky):
    rival = f"--config {leaky}/config.yaml --refit false --model.encoder Popular"
    assert lightrec.fit(f"{rival} --data.protocol 2", out="new")["data"]["train"] < results(leaky)["data"]["train"]
    assert "follows protocol 1 and new protocol 2" in lightrec.refusal(f"compare {leaky} new")
    lightrec.fit(rival, out="old")
    assert len(lightrec(f"compare {leaky} old --format csv").rows) == 4


@pytest.mark.filterwarnings("ignore:Be aware that when using `ckpt_path`")
def test_a_program_with_its_own_trainer_tests_and_resumes_it(leaky):
    settings = yaml.safe_load(Path(leaky, "config.yaml").read_text())["data"]
    data = InteractionData(**settings)
    (tested,) = trainer().test(Recommender.load_from_checkpoint(leaky), data, verbose=False)
    trainer().fit(new := recommender(), data)
    assert new.dataset.protocol == 2
    assert tested["test/ndcg@20"] == pytest.approx(results(leaky)["test"]["ndcg@20"])
    fitter = trainer(max_epochs=3)
    model = recommender(MF(4), optimizer="adagrad", l2=3e-3, lr=0.005)
    fitter.fit(model, InteractionData(**settings), ckpt_path=f"{leaky}/last.ckpt")
    expected = pl.read_csv(f"{leaky}-expected/resumed-metrics.csv")["validation/ndcg@20"][-1]
    assert fitter.callback_metrics["validation/ndcg@20"].item() == pytest.approx(expected)


def test_the_migration_keeps_every_edge_and_weight(run):
    for file in Path(run).glob("*.ckpt"):
        stored, dataset = torch.load(file)["lightrec"]["dataset"], checkpoint.restore(file).dataset
        assert_close(dataset.edges, stored["edges"], check_dtype=False)
        assert_close(dataset.weights, stored["weights"], rtol=0, atol=0)
        assert sorted(dataset.too_light.T.tolist()) == sorted(stored["too_light"].T.tolist())
        assert (list(dataset.users), list(dataset.items)) == (stored["users"], stored["items"])
