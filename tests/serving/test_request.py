"""One record gives the flags, the keywords and the HTTP bodies."""

import shutil
import subprocess
import sys
from dataclasses import fields
from pathlib import Path

import pytest

from helpers import ROOT
from lightrec import LightrecError, load
from lightrec.serving.http import bodies
from lightrec.serving.request import HELP, ListRequest

ASK_EVERY_WAY = """
from pathlib import Path
from fastapi.testclient import TestClient
import lightrec
from lightrec.cli import main
from lightrec.serving.http.app import create_app
from lightrec.serving.http.reloading import Watcher

assert main("recommend run --user u1 --most 3 --output lists.csv".split()) == 0
client = TestClient(create_app(Watcher(Path("run"), None), None))
assert len(Path("lists.csv").read_text().splitlines()[1:]) == 3
assert len(lightrec.load("run").similar("i1", most=3)) == 3
assert len(client.post("/recommend", json={"user": "u1", "at_most": 3}).json()["items"]) == 3
assert client.post("/recommend", json={"at_most": "3"}).status_code == 422
"""


@pytest.fixture
def run(lightrec, log):
    lightrec.fit("--config ease --data.path log.csv --data.split none")
    return load("run")


def test_a_new_option_needs_only_its_field_and_the_code_that_applies_it(run):
    shutil.copytree(ROOT / "lightrec", "lightrec")
    request, predictor = Path("lightrec/serving/request.py"), Path("lightrec/serving/predictor.py")
    field = '    most: int = _option({"--most": {"type": int}}, ("at_most", "Length"), default=99)\n'
    request.write_text(request.read_text().replace("    def __post_init__", f"{field}    def __post_init__"))
    predictor.write_text(predictor.read_text().replace("min(request.k,", "min(request.k, request.most,"))
    subprocess.run([sys.executable, "-c", ASK_EVERY_WAY], check=True)


def test_every_field_has_its_help():
    assert list(HELP) == [field.name for field in fields(ListRequest)]


def test_http_takes_only_these_fields_and_so_no_path_or_sql():
    rules = {"k", "only", "exclude", "filter", "max_per", "unlike"}
    personal = {"user", "history", "attributes", "as_of", "basket", "boost", "pin"}
    routes = bodies.Recommend, bodies.Similar, bodies.Rerank, bodies.Audience
    recommend, similar, rerank, audience = (body.model_json_schema()["properties"] for body in routes)
    assert set(rerank) == {"items", *personal} and set(audience) == {"item", "k", "users", "shelf", "as_of"}
    assert set(recommend) == {"explain", "shelf", "max_repeats", *personal, *rules}
    assert set(similar) == {"item", *rules}
    for name in ("where", "catalog", "users", "only_items", "user_table"):
        with pytest.raises(ValueError, match="Extra inputs are not permitted"):
            bodies.Recommend.model_validate({name: "log.csv"})


def test_a_bad_keyword_is_named(run):
    with pytest.raises(TypeError, match=r"recommend has no option 'only_item'\. Did you mean only_items\?"):
        run.recommend("u1", only_item=["i1"])
    with pytest.raises(TypeError, match="similar has no option 'explain'"):
        run.similar("i1", explain=True)
    with pytest.raises(LightrecError, match="give the values of genre as a list"):
        run.recommend("u1", filter={"genre": "drama"})


def test_the_command_line_and_python_meet_the_same_check(lightrec, run):
    assert "or a shelf, not both" in lightrec.refusal("recommend run --shelf new --max-repeats 1")
    with pytest.raises(LightrecError, match="or a shelf, not both"):
        run.recommend(shelf="new", max_repeats=1)
