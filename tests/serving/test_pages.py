"""A shop's pages from one run: shelves, the cart, reranking, audiences and probabilities."""

from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl
import pytest
from fastapi.testclient import TestClient

import lightrec as library
from lightrec import LightrecWarning
from lightrec.serving import Run
from lightrec.serving.http.app import create_app
from lightrec.serving.http.reloading import Watcher

DAY, DAYS, PERIOD = 86_400, 120, 10
THEMES = ["garden", "kitchen", "party", "winter", "office", "bath"]
PAIR = ["user", "item"]


class Shop(NamedTuple):
    run: Run
    catalog: Path
    had: pl.DataFrame
    later: pl.DataFrame


def orders():
    """Each order has four items of one theme. A customer has two themes, and a rate of ordering."""
    random, rows = np.random.default_rng(0), []
    for user in range(400):
        themes, rate = random.permutation(THEMES)[:2], random.choice([0.02, 0.1])
        for day in np.flatnonzero(random.random(DAYS + PERIOD) < rate):
            theme = random.choice(themes)
            rows += [(f"u{user}", f"{theme}{place}", day) for place in random.permutation(20)[:4]]
    return pl.DataFrame(rows, schema=[*PAIR, "day"], orient="row")


@pytest.fixture(scope="module")
def shop(tmp_path_factory):
    folder, rows = tmp_path_factory.mktemp("shop"), orders()
    before = rows.filter(pl.col("day") < DAYS)
    before.select(*PAIR, time=1_700_000_000 + DAY * pl.col("day")).write_csv(folder / "sales.csv")
    items = [
        (f"{theme}{place}", f"{theme} thing", f"{theme} {place // 2}", place + 1)
        for theme in THEMES
        for place in range(20)
    ]
    catalog = pl.DataFrame(items, schema=["item", "title", "product", "margin"], orient="row")
    catalog.write_csv(folder / "items.csv")
    catalog.vstack(catalog[:1].with_columns(item=pl.lit("unsold"), product=pl.lit("x"))).write_csv(folder / "today.csv")
    model = {"encoder": {"class_path": "Blend", "init_args": {"main": "RecencyRidge", "others": ["Content"]}}}
    data = {"items_path": folder / "items.csv", "item_features": ["title"], "validation_days": PERIOD, "test_days": 0}
    run = library.fit(folder / "sales.csv", "ease", out=folder / "run", model=model | {"reranker": "MLP"}, data=data)
    return Shop(run, folder / "today.csv", before.select(PAIR).unique(), rows.filter(pl.col("day") >= DAYS))


def repeats_in(lists, shop):
    return lists.join(shop.had, on=PAIR, how="semi")


def test_each_shelf_is_the_whole_order_without_the_other(shop):
    whole = shop.run.recommend(k=120)
    for shelf, how in [("new", "anti"), ("again", "semi")]:
        expected = whole.join(shop.had, on=PAIR, how=how, maintain_order="left").group_by("user").head(5).sort("user")
        listed = shop.run.recommend(k=5, shelf=shelf).sort("user")
        assert listed["score"].to_list() == pytest.approx(expected["score"].to_list())
        assert len(repeats_in(listed, shop)) == (len(listed) if shelf == "again" else 0)


@pytest.mark.parametrize("most", [0, 2])
def test_a_mix_keeps_the_best_repeats_and_stays_full(shop, lightrec, most):
    lightrec(f"recommend {shop.run.path} -k 40 --max-repeats {most} --output mixed.parquet")
    mixed, plain = pl.read_parquet("mixed.parquet"), repeats_in(shop.run.recommend(k=40), shop)
    assert set(mixed["user"].value_counts()["count"]) == {40} and plain["user"].value_counts()["count"].max() > 2
    assert plain.filter(pl.col("rank").rank().over("user") <= most).join(mixed, on=PAIR, how="anti").is_empty()
    assert repeats_in(mixed, shop)["user"].value_counts()["count"].max() == (most or None)


@pytest.mark.parametrize("user", [None, "u1"])
def test_a_basket_gets_what_is_bought_with_it_and_never_itself(shop, user):
    for theme in THEMES:
        listed = shop.run.recommend(user, 18, basket=[f"{theme}0", f"{theme}5"])["item"]
        assert listed.str.starts_with(theme).all() and not {f"{theme}0", f"{theme}5"} & set(listed)


@pytest.mark.parametrize("basket", [["bath0"], ["bath0", "bath1"]])
def test_a_baskets_list_has_reasons(shop, basket):
    assert shop.run.recommend(basket=basket, explain=True)["because"].str.contains("^had .*bath").all()


def test_orders_that_are_numbered_for_each_user_serve_as_they_validated():
    """Few users have too few orders to hold any out. Their last ones must not set the time of validation."""
    rows = orders().select(*PAIR, order_number=pl.col("day").rank("dense").over("user"))
    is_last = (pl.col("order_number") == pl.max("order_number").over("user")) & (pl.col("order_number") > 3)
    model, last = {"encoder": "RecencyRidge", "reranker": "MLP"}, rows.filter(is_last)
    lists = library.fit(rows.filter(~is_last), "ease", model=model, report=False).recommend(last["user"].unique(), 40)
    hits = len(lists.join(last, on=PAIR, how="semi"))
    assert hits > 0.8 * len(last) and lists["score"].sum() == pytest.approx(hits, rel=0.3)


def test_an_item_of_the_catalogue_alone_steers_a_basket(shop):
    listed = shop.run.recommend(basket="unsold", catalog=shop.catalog)["item"]
    assert listed.str.starts_with("garden").all()


def test_unlike_keeps_out_other_sizes(shop, lightrec):
    for command, column in [("recommend --basket", "item"), ("similar --item", "similar")]:
        command = f"{command} bath0 --catalog {shop.catalog} -k 19 {shop.run.path}"
        plain, unlike = ({row[column] for row in lightrec(command + more).rows} for more in ("", " --unlike product"))
        assert plain - unlike == {"bath1"} and len(unlike) == 19


def test_reranking_gives_each_candidate_once_with_unknown_ones_last(shop):
    known = shop.run.recommend("u1", 120).sample(30, seed=0, shuffle=True)
    with pytest.warns(LightrecWarning, match="came last"):
        rows = shop.run.rerank("u1", ["zebra", *known["item"], "apple", known["item"][0], "zebra"])
    assert rows["item"][30:].to_list() == ["zebra", "apple"] and rows["rank"].to_list() == list(range(1, 33))
    assert set(rows["item"][:30]) == set(known["item"]) and rows["score"].null_count() == 2
    assert rows["score"][:30].to_list() == pytest.approx(known.sort("rank")["score"].to_list())


def test_without_repeats_reranking_still_returns_a_users_own_items(lightrec, log):
    lightrec.fit("--config ease --data.path log.csv")
    assert [row["item"] for row in lightrec("rerank run --user u0 --item i0 i30 i2").rows] == ["i2", "i30", "i0"]
    assert "--data.repeats" in lightrec.refusal("recommend run --shelf again")
    assert "needs probabilities" in lightrec.refusal("audience run --item i0")


def test_an_audience_is_the_top_of_the_items_column_and_beats_activity(shop):
    items = [f"{theme}{place}" for theme in THEMES for place in range(5)]
    audience, column = shop.run.audience(items, 40, shelf="new"), shop.run.recommend(k=120, shelf="new")
    expected = column.filter(item="bath0").top_k(40, by="score")["score"].sort(descending=True)
    assert audience.filter(item="bath0")["score"].to_list() == pytest.approx(expected.to_list(), rel=1e-4)
    prospects = column.filter(pl.col("item").is_in(items)).join(shop.had["user"].value_counts(), on="user")
    most_active = prospects.sort("count", "user", descending=True).group_by("item").head(40)
    ours, theirs = (len(of.join(shop.later, on=PAIR, how="semi")) for of in (audience, most_active))
    assert ours > 1.3 * theirs and not len(repeats_in(audience, shop))


def test_scores_foretell_the_next_periods_purchases(shop):
    lists = shop.run.recommend(k=120).sort("score", descending=True)
    assert lists["score"].is_between(0, 1).all()
    for rows in (lists, lists[:4000]):
        assert rows["score"].sum() == pytest.approx(len(rows.join(shop.later, on=PAIR, how="semi")), rel=0.25)


def test_a_boost_ranks_by_expected_margin_and_pins_lead_unless_barred(shop):
    asked = {"users": "u1", "catalog": shop.catalog}
    rows = shop.run.recommend(k=121, **asked).join(pl.read_csv(shop.catalog), on="item")
    expected = rows.top_k(5, by=pl.col("score") * pl.col("margin")).sort(-pl.col("score") * pl.col("margin"))
    boosted = shop.run.recommend(k=5, boost="margin", **asked)
    assert boosted["item", "score"].equals(expected["item", "score"])
    pinned = shop.run.recommend(k=5, pin=["bath3", "bath19", "unsold"], filter={"margin": {"max": 10}}, **asked)
    assert pinned["item"][:2].to_list() == ["bath3", "unsold"] and "bath19" not in pinned["item"]
    assert pinned["source"].to_list().count("pinned") == 2


def test_a_history_counts_what_the_run_has_once_and_no_stray_time(shop):
    log, asked = pl.read_csv(shop.catalog.with_name("sales.csv")), ["u1", "u2"]
    assert shop.run.recommend(asked, history=log).equals(shop.run.recommend(asked))
    now = log["time"].max()
    right, mistyped = (
        shop.run.recommend(history=pl.DataFrame({"user": asked, "item": "bath0", "time": [now + 1, then]}))
        for then in (now + 1, now + 6000 * DAY)
    )
    assert right["score"].to_list() == pytest.approx(mistyped["score"].to_list(), rel=1e-3)


def test_http_gives_the_pages_of_python(shop):
    client, run = TestClient(create_app(Watcher(shop.run.path, shop.catalog), None)), shop.run
    for body in [
        {"user": "u1", "shelf": "again"},
        {"user": "u1", "max_repeats": 1, "boost": "margin", "pin": ["bath0"]},
        {"user": "u1", "basket": ["bath0"], "unlike": "product"},
        {"basket": ["bath0"]},
    ]:
        expected = run.recommend(
            body.get("user"), catalog=shop.catalog, **{of: body[of] for of in body.keys() - {"user"}}
        )
        assert client.post("/recommend", json=body).json()["items"] == expected.drop("user", "rank").to_dicts()
    reranked = client.post("/rerank", json={"user": "u1", "items": ["zebra", "bath0", "party0"]}).json()
    expected = run.rerank("u1", ["bath0", "party0"], catalog=shop.catalog)["item"]
    assert [row["item"] for row in reranked["items"]] == [*expected, "zebra"] and "zebra" in reranked["note"]
    expected = run.audience("bath0", 3, catalog=shop.catalog)["user", "score"]
    assert client.post("/audience", json={"item": "bath0", "k": 3}).json()["users"] == expected.to_dicts()


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--unlike product", "needs a basket"),
        ("--boost title", "title"),
        ("--boost profit", "profit"),
    ],
)
def test_a_request_that_cannot_be_met_names_the_cause(shop, lightrec, flags, message):
    assert message in lightrec.refusal(f"recommend {shop.run.path} --catalog {shop.catalog} {flags}")


def test_the_report_leads_with_the_answer_and_shows_no_training(shop):
    page = (shop.run.path / "report.html").read_text()
    parts = ["was hidden from the model", "What the lists rest on", "thing in the basket", "Predicted and observed"]
    assert sorted(parts, key=page.index) == parts and "<h2>Training" not in page
