"""Runs of the first release must open whole, give what they gave then, and resume as they would have."""

import hashlib
import io
import json
import shutil
from pathlib import Path

import polars as pl
import pytest
from polars.testing import assert_frame_equal

from helpers import ROOT
from lightrec import load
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
    curves = pl.read_csv(f"{run}/metrics.csv")
    if run == "run":
        assert_frame_equal(curves[:-1], earlier)
    else:
        expected = pl.read_csv(f"{run}-expected/resumed-metrics.csv")
        assert_frame_equal(curves.drop("seconds"), expected.drop("seconds"), check_column_order=False, abs_tol=1e-4)
        assert_same_lists(lightrec(f"recommend {run} -k 3").out, f"{run}-expected/resumed-lists.csv")


def test_a_search_resumes(lightrec):
    shutil.copytree(RELEASE / "runs", ".", dirs_exist_ok=True)
    lightrec("tune --resume search --trials 2")
    assert pl.read_csv("search/trials.csv")["state"].to_list() == ["complete"] * 2


def test_the_plugin_packages_that_the_tests_run_are_the_released_ones():
    for digest, path in map(str.split, (RELEASE / "plugins.sha256").read_text().splitlines()):
        assert hashlib.sha256((ROOT / path).read_bytes()).hexdigest() == digest, f"Keep and test the old {path} too."
