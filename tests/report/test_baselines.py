"""A fit is judged beside what a shop already has."""

import json
from pathlib import Path

import polars as pl
import pytest
import torch
from torch.testing import assert_close

from helpers import set_up
from lightrec import InteractionData, Query, load
from lightrec.encoders import BuyAgain, Trending

SHOP = "--data.path shop.csv --data.test_days 10 --model.k [1,20] --stopping.monitor recall@1"


@pytest.fixture
def shop():
    """30 customers each buy a staple of their own every 10 days. Old items sold best of all, and new ones sell now."""
    rows = []
    for user in range(30):
        rows += [(f"u{user}", f"staple{user}", day) for day in range(0, 101, 10)]
        rows += [(f"u{user}", f"old{item}", 1 + item // 2) for item in range(60) if (user + item) % 3]
        rows += [(f"u{user}", f"new{item}", 70 + (user + item) % 30) for item in range(user % 2, 25, 2)]
    frame = pl.DataFrame(rows, ["user", "item", "time"], orient="row")
    frame.with_columns(pl.col("time") * 86_400 + 1_700_000_000).write_csv("shop.csv")


def test_the_formulas_by_hand():
    log = pl.DataFrame(
        {"user": list("aaabb"), "item": list("xyxzz"), "date": [f"2024-01-0{day}" for day in (1, 3, 5, 5, 5)]}
    )
    graph = InteractionData.from_frames(log, split="none", repeats=True).dataset.graph
    query = Query.of_graph(graph)
    assert_close(set_up(Trending(2), graph).ranker().answer(query), torch.tensor([[1.25, 0.5, 2]] * 2))
    # A user's own items score their decayed count, and the rest their share of the top trend, less 2.
    expected = torch.tensor([[1.5, 0.5**0.5, -1], [1.25 / 2 - 2, 0.5 / 2 - 2, 2]])
    assert_close(set_up(BuyAgain(4, 2), graph).ranker().answer(query), expected)


def test_losing_to_the_strongest_baseline_is_said_everywhere(lightrec, shop):
    outcome = lightrec(f"fit --config popular {SHOP} --data.repeats false --out run")
    results = json.loads(Path("run/results.json").read_text())
    trending = results["baselines"]["trending"]
    assert list(results["baselines"]) == ["popular", "trending"] and results["strongest_baseline"]["name"] == "trending"
    assert results["strongest_baseline"]["lead"] == results["test"]["recall@20"] - trending["test"]["recall@20"] < 0
    assert "Popular loses to the baseline trending" in outcome.out and "times popularity's" not in outcome.out
    assert "Worse than recommending the recent best sellers" in Path("run/report.html").read_text(encoding="utf-8")
    own = lightrec.fit(f"--config trending {SHOP} --data.repeats false", out="trending")
    assert {part: own[part] for part in trending} == trending


def test_with_repeats_a_users_own_items_are_listed_and_scored_apart(lightrec, shop):
    outcome = lightrec(f"fit --config buy-again {SHOP} --refit true --out run")
    results = json.loads(Path("run/results.json").read_text())
    assert results["test"] == results["baselines"]["buy-again"]["test"] and "events repeat" not in outcome.err
    assert (results["repeat"]["test"]["recall@1"], results["explore"]["test"]["recall@1"]) == (1, 0)
    assert results["baselines"]["trending"]["repeat"]["test"]["recall@1"] == 0
    assert "new to the user" in outcome.out and "new to the user" in Path("run/report.html").read_text(encoding="utf-8")
    assert load("run").recommend("u7", k=1)["item"].to_list() == ["staple7"]
    basket = pl.DataFrame({"user": "visitor", "item": ["staple3"]})
    assert load("run").recommend(history=basket, k=1)["item", "source"].rows() == [("staple3", "history")]


@pytest.mark.filterwarnings("ignore:1 unknown user")
def test_a_user_without_a_history_gets_the_trending_items_also_after_a_refit(lightrec, shop):
    lightrec.fit(f"--config itemknn {SHOP} --refit true")
    for run in ("run", "run/best.ckpt"):
        ((item, source),) = load(run).recommend("nobody", k=1)["item", "source"].rows()
        assert (item[:3], source) == ("new", "popular")


def test_the_test_sees_the_validation_events(lightrec):
    for name, text in {"log": "a v z\nb v z\nc u w\nd s\n", "validation": "d v\n", "test": "d z\n"}.items():
        Path(f"{name}.txt").write_text(text)
    files = "--data.path log.txt --data.validation_path validation.txt --data.test_path test.txt --data.format lists"
    flags = "--model.k [1] --stopping.monitor recall@1"
    assert lightrec.fit(f"--config itemknn {files} {flags}")["test"]["recall@1"] == 1


def test_if_no_held_out_user_has_a_history_there_is_no_score(lightrec, log):
    Path("test.csv").write_text("user,item\nstranger,i1\n")
    printed = lightrec("fit --config itemknn --data.path log.csv --data.test_path test.csv --out run").out
    results = json.loads(Path("run/results.json").read_text())
    assert (results["test"], results["unscored"]) == ({}, ["test"]) and "ItemKNN's validation recall@20" in printed
    for text in (printed, lightrec("test run").out, Path("run/report.html").read_text(encoding="utf-8")):
        assert "No test user has an earlier event" in text


def test_a_blends_members_are_scored_on_the_users_of_the_headline(lightrec, shop):
    with Path("shop.csv").open("a") as file:
        file.writelines(
            f"late{user},{item},{1_700_000_000 + 85 * 86_400}\n" for user in range(9) for item in ("new3", "old1")
        )
    blend = "--model.encoder Blend --model.encoder.main Popular --model.encoder.others [Trending]"
    results = lightrec.fit(f"{blend} {SHOP}")
    assert results["data"]["users_without_training"] == 9
    for member, baseline in {"Popular": "popular", "Trending": "trending"}.items():
        assert results["choice"][member]["recall@1"] == pytest.approx(
            results["baselines"][baseline]["validation"]["recall@1"]
        )
