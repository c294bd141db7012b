import shutil
from pathlib import Path

import polars as pl
import pytest
import torch
from playwright.sync_api import sync_playwright

from helpers import given_split
from lightrec.metrics.evaluation import Evaluation
from lightrec.ranking.rankers import DotRanker
from lightrec.report import breakdowns

needs_chromium = pytest.mark.skipif(not shutil.which("chromium"), reason="needs chromium on the PATH")


def test_the_breakdowns_by_hand():
    # Everyone's order is w, x, y, z. At K = 1, a gets x (a hit, of two), b gets y (a miss) and c gets w (a hit).
    dataset = given_split("aw bw bx cz", test="ax ay bz cw").dataset
    ranker = DotRanker(torch.ones(3, 1), torch.tensor([[4.0], [3], [2], [1]]))
    evaluation = Evaluation.of(ranker, dataset, "test", [1])
    assert breakdowns.by_user_activity({"m": evaluation}) == (["1", "2"], {"m": [0.75, 0]})
    assert breakdowns.by_item_popularity({"m": evaluation}) == (["0", "1", "2"], {"m": [0, 0.5, 1]})
    assert breakdowns.exposure(evaluation).tolist() == pytest.approx([1 / 3, 2 / 3, 1, 1])


@needs_chromium
def test_the_page_stands_alone_in_a_browser_and_text_stays_text(lightrec, log):
    log.write_text(log.read_text().replace("\nu", "\n<b>u"))
    results = lightrec.fit("--config lightgcn --data.path log.csv --model.sampler CuCo --trainer.max_epochs 25")
    Path("titles.csv").write_text("".join(f"i{item},<img src=x onerror=alert({item})> Café\n" for item in range(36)))
    lightrec("report run --show-users --item-names titles.csv")
    sent = Path(shutil.move("run/report.html", "sent.html")).absolute()
    assert str(Path.cwd()) not in sent.read_text()
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        requests = []
        page.on("request", lambda request: requests.append(request.url))
        page.goto(sent.as_uri())
        assert [url for url in requests if not url.startswith("data:")] == [sent.as_uri()]
        ratio = results["test"]["recall@20"] / results["baselines"]["popular"]["test"]["recall@20"]
        assert f"{ratio:.2f} times as good" in page.inner_text("#verdict")
        assert page.locator("figure h3").all_inner_texts() == [
            *("Recall by user activity", "Recall by item popularity", "Coverage", "Accuracy by epoch", "Loss"),
            *("How hard the negatives were", "Negatives that did not help"),
        ]
        assert page.evaluate("[...document.images].map(image => image.naturalWidth > 100)") == [True] * 7
        assert page.inner_text(".user h3").startswith("User <b>u") and page.locator(".hit").count() > 0
        assert page.inner_text(".user li").startswith("<img src=x") and page.inner_text(".user li").endswith("Café")
        for width in (1200, 360):
            page.set_viewport_size({"width": width, "height": 800})
            assert page.evaluate("document.documentElement.scrollWidth") <= width


@pytest.mark.parametrize(("named", "is_shown"), [("item", True), ("user", False)])
def test_a_logs_names_are_titles_only_if_they_are_the_items(lightrec, log, named, is_shown):
    pl.read_csv(log).with_columns(name="Lovely " + pl.col(named)).write_csv(log)
    lightrec.fit("--config itemknn --data.path log.csv --report true")
    assert ("Lovely" in Path("run/report.html").read_text()) == is_shown


def test_nor_are_the_names_of_those_who_bought_one_off_goods(lightrec, log):
    pl.read_csv(log).with_columns(name="Lovely " + pl.col("user"), item=pl.col("item") + pl.col("user")).write_csv(log)
    lightrec.fit("--config popular --data.path log.csv --report true")
    assert "Lovely" not in Path("run/report.html").read_text()


@pytest.mark.parametrize(
    ("arguments", "verdict"),
    [
        ("--config popular", "No clear difference"),
        ("--config itemknn --data.test_share 0", "so they flatter the model"),
        ("--config mf --data.split none --trainer.max_epochs 1", "no accuracy to report"),
    ],
)
def test_the_verdict_claims_no_more_than_is_known(lightrec, log, arguments, verdict):
    lightrec.fit(f"{arguments} --data.path log.csv --report true")
    assert verdict in Path("run/report.html").read_text()
