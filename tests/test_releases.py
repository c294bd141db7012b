"""A run of each released format version must open whole, and give what it gave then."""

import io
import json
import shutil
from pathlib import Path

import polars as pl
import pytest
from polars.testing import assert_frame_equal

from helpers import ROOT
from lightrec import load
from lightrec.checkpoint import FORMAT_VERSION

LISTS = {
    "lists.csv": "recommend run -k 3",
    "lists-from-history.csv": "recommend run -k 3 --history history.csv",
    "similar.csv": "similar run -k 3 --item i1 i20",
}


@pytest.fixture(params=range(1, FORMAT_VERSION + 1), autouse=True)
def release(request):
    shutil.copytree(ROOT / "tests/releases" / str(request.param), ".", dirs_exist_ok=True)


@pytest.mark.parametrize("name", LISTS)
def test_its_lists(lightrec, name):
    Path("log.csv").unlink()
    sources = (io.StringIO(lightrec(LISTS[name]).out), name)
    found, expected = (pl.read_csv(source, infer_schema=False).cast({"score": float}) for source in sources)
    assert_frame_equal(found, expected, abs_tol=1e-4)


def test_its_figures_and_report(lightrec):
    assert load("run").evaluate() == pytest.approx(json.loads(Path("run/results.json").read_text())["test"])
    lightrec("report run")
    assert "Blend" in Path("run/report.html").read_text(encoding="utf-8")


def test_it_resumes_and_its_config_fits_again(lightrec):
    assert (
        lightrec.fit("--config run/config.yaml", out="again")["data"]
        == json.loads(Path("run/results.json").read_text())["data"]
    )
    earlier = pl.read_csv("run/metrics.csv")
    lightrec("fit --resume run --trainer.max_epochs 3")
    assert_frame_equal(pl.read_csv("run/metrics.csv")[:-1], earlier)
