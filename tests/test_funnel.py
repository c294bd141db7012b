"""A shop's views, carts and purchases, from the log to the lists."""

import json
import random
from pathlib import Path

import polars as pl
import pytest
import torch
from fastapi.testclient import TestClient
from torch.testing import assert_close

from helpers import needs_data, request, set_up
from lightrec import InteractionData, LightrecError, Query, fit, load
from lightrec.encoders import CascadingRank
from lightrec.samplers import DNS, Curriculum, InBatch, Logged, Popularity, SharedUniform, Uniform
from lightrec.serving.http.app import create_app
from lightrec.serving.http.reloading import Watcher

DAY = 86_400


def funnel(users=400):
    """Users view items of their taste, and buy the carted ones weeks later. Items from 100 on are impulse buys."""
    rng, rows = random.Random(0), []
    for user in range(users):
        for place, item in enumerate(rng.sample(range(user % 5 * 20, user % 5 * 20 + 20), 10)):
            time = rng.randrange(100 * DAY)
            rows.append((user, item, "view", time))
            if place < 4:
                rows += [(user, item, "add_to_cart", time + 60), (user, item, "purchase", time + 25 * DAY)]
        impulse, time = rng.randrange(100, 300), rng.randrange(100 * DAY)
        rows += [(user, impulse, "view", time - 60), (user, impulse, "purchase", time)]
    for user in range(users, 2 * users):  # these come once, to look, and buy within days, also what they never saw
        time, taste = rng.randrange(100 * DAY), rng.sample(range(user % 5 * 20, user % 5 * 20 + 20), 3)
        rows += [(user, item, "view", time) for item in taste[:2]]
        rows += [(user, item, "purchase", time + rng.randrange(5 * DAY, 10 * DAY)) for item in taste]
    events = pl.DataFrame(rows, schema=["user", "item", "event", "time"], orient="row")
    events = events.filter(pl.col("time") < 100 * DAY)
    return events.with_columns(user="u" + pl.col("user").cast(pl.String), time=pl.col("time") + 1_700_000_000)


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    folder = tmp_path_factory.mktemp("funnel")
    extra = [("browser", 41, "view"), ("browser", 45, "view"), ("u0", 1, "refund")]
    late = pl.DataFrame([(*row, 1_700_000_000 + 100 * DAY) for row in extra], funnel(1).schema, orient="row")
    pl.concat([funnel(), late]).write_csv(folder / "log.csv")
    fit(folder / "log.csv", out=folder / "run", trainer={"max_epochs": 2})
    return folder / "run"


def items(lists):
    return [int(item) for item in lists["item"]]


def history(*events, user="new"):
    return pl.DataFrame([(user, *event) for event in events], schema=["user", "item", "event"], orient="row")


def test_the_default_finds_the_planted_purchases_and_not_the_impulses(run):
    results = json.loads((run / "results.json").read_text())
    assert results["touched"]["test"]["recall@10"] > 0.95
    assert results["untouched"]["test"]["recall@10"] < 0.4  # most are impulses, which were viewed a minute before
    assert results["test"]["recall@10"] > 3 * results["baselines"]["popular"]["test"]["recall@10"]
    assert results["strongest_baseline"]["name"] == "recently-viewed"
    assert results["types"]["add_to_cart"]["role"] == "auxiliary"
    page = (run / "report.html").read_text()
    assert "add_to_cart" in page and "items touched before" in page


def test_a_user_who_has_only_viewed_gets_a_personal_list(run):
    lists = load(run).recommend("browser", k=5, explain=True)
    assert {41, 45} <= set(items(lists)) <= set(range(40, 60))
    assert lists.filter(pl.col("item") == "41")["because"].item() == "looked at"
    assert items(load(run).recommend(history=history((41, "view"), (45, "PV")), k=5)) == items(lists)


def test_a_history_hides_what_was_bought_or_returned_and_not_what_was_viewed(run):
    events = history((61, "cart"), (62, "purchase"), (63, "view"), (63, "refund"))
    listed = items(load(run).recommend(history=events, k=300))
    assert 61 in listed and not {62, 63} & set(listed)
    assert 1 not in items(load(run).recommend("u0", k=300))
    with pytest.raises(LightrecError, match="knows no event type 'zoom'"):
        load(run).recommend(history=history((61, "zoom")))


def test_a_returned_purchase_no_longer_steers_a_list_and_a_new_one_undoes_a_return(run):
    lists = load(run).recommend(history=history((21, "view"), (62, "purchase"), (62, "refund")), k=5)
    assert set(items(lists)) <= set(range(20, 40))
    assert 1 not in items(load(run).recommend("u0", k=300, include_seen=True))
    assert 1 in items(
        load(run).recommend(
            history=history((1, "purchase"), user="u0").with_columns(time=1_700_000_000 + 101 * DAY),
            k=300,
            include_seen=True,
        )
    )


def test_a_run_without_types_refuses_views(lightrec, log):
    lightrec.fit("--config ease --data.path log.csv")
    assert len(load("run").recommend(history=history(("i1", "purchase")), k=3)) == 3
    with pytest.raises(LightrecError, match="no types such as 'view'"):
        load("run").recommend(history=history(("i1", "view")))


def test_as_of_cannot_go_back_before_the_views(run):
    with pytest.raises(LightrecError, match="before the run's last event"):
        load(run).recommend("browser", as_of="2023-12-01")


def test_a_visitors_views_give_a_personal_list_over_http(run):
    client = TestClient(create_app(Watcher(run, None), None))
    views = [{"item": 81, "type": "view"}, {"item": "85", "type": "PV"}]
    listed = [int(of["item"]) for of in client.post("/recommend", json={"history": views, "k": 5}).json()["items"]]
    assert {81, 85} <= set(listed) <= set(range(80, 100))
    assert client.post("/recommend", json={"history": [{"item": 81, "type": "zoom"}]}).status_code == 422


def test_only_later_purchases_are_hits(run, lightrec):
    history((41, "purchase"), *((item, "view") for item in range(100, 200)), user="browser").write_csv("later.csv")
    table = lightrec(f"test {run} --data.test_path later.csv").out
    assert next(line for line in table.splitlines() if "recall@10" in line).split()[1] == "1.0000"


def test_useless_clicks_leave_a_model_of_purchases_as_it_was(lightrec):
    purchases, rng = funnel(100).filter(event="purchase").drop("time"), random.Random(1)
    clicks = purchases.select(
        "user", item=pl.Series(rng.choices(purchases["item"], k=len(purchases))), event=pl.lit("click")
    )
    purchases.write_csv("clean.csv")
    pl.concat([purchases, clicks]).write_csv("noisy.csv")
    clean, noisy = (lightrec.fit(f"--config ease --data.path {name}.csv", name) for name in ("clean", "noisy"))
    assert noisy["test"] == clean["test"] and clean["test"]["recall@20"] > 0.2


@pytest.mark.parametrize(
    "model",
    [
        "--config lightgcn --model.encoder.types true",
        "--model.encoder GNN --model.encoder.conv LGConv --model.encoder.relu false --model.encoder.types true",
        "--config sasrec --model.encoder.types true",
        "--config cascade",
    ],
)
def test_typed_models_learn_a_taste_from_views_alone(model, lightrec):
    """Each user buys one item early, and one late, of another taste, which only their views tell of."""
    rng, rows = random.Random(0), []
    for user in range(200):
        rows.append((user, 100 + rng.randrange(20), "buy", 0))
        viewed = rng.sample(range(user % 10 * 8, user % 10 * 8 + 8), 4)
        rows += [(user, item, "view", 1 + step) for step, item in enumerate(viewed)]
        rows.append((user, viewed[0], "buy", 5 + 10 * (user >= 160)))
    frame = pl.DataFrame(rows, schema=["user", "item", "event", "time"], orient="row")
    frame.with_columns(pl.col("time") * DAY + 1_704_067_200).write_csv("log.csv")
    fitting = "--data.split date --data.test_from 2024-01-10 --trainer.max_epochs 12 --model.lr 0.02"
    results = lightrec.fit(f"{model} --data.path log.csv {fitting}")
    assert results["test"]["recall@10"] > 0.6 > 2 * results["baselines"]["popular"]["test"]["recall@10"]
    assert len(load("run").recommend(history=history((3, "view")), k=3)) == 3


def test_cascading_rank_follows_its_formula():
    graph = InteractionData.from_frames(funnel(30).drop("time"), split="none").dataset.graph
    model, user, beta = set_up(CascadingRank(alpha=0, beta=0.7, iterations=3), graph), 4, 0.7
    of_users, of_items = torch.eye(graph.num_users)[user], None
    for name in ("view", "add_to_cart", "purchase"):
        matrix = graph.of_type(name).matrix.dense()
        of_items = matrix[user] / matrix[user].sum() if of_items is None else of_items
        matrix = matrix / matrix.sum(1, keepdim=True).clamp(min=1).sqrt() / matrix.sum(0).clamp(min=1).sqrt()
        restarts = beta * of_users, beta * of_items
        for _ in range(3):
            of_users = (1 - beta) * matrix @ of_items + restarts[0]
            of_items = (1 - beta) * matrix.T @ of_users + restarts[1]
    assert_close(model.ranker().answer(Query.of_graph(graph)[torch.tensor([user])])[0], of_items, atol=1e-6, rtol=1e-4)


def drawn(sampler):
    """The items that a sampler gives for a user who bought 0, viewed 1 and 2, and was only shown 3."""
    rows = [
        (0, 0, "buy"),
        (0, 1, "view"),
        (0, 2, "view"),
        (0, 3, "impression"),
        *((1, item, "buy") for item in range(1, 8)),
    ]
    frame = pl.DataFrame(rows, schema=["user", "item", "event"], orient="row")
    graph = InteractionData.from_frames(frame, split="none").dataset.graph
    asked = request([0] * 500 + [1] * 7, [0] * 500 + [*range(1, 8)], torch.randn(2, 4), torch.randn(8, 4))
    negatives = set_up(sampler, graph)(asked)
    items = negatives.items_by_row(507)[:500]
    return items.flatten() if negatives.valid is None else items[negatives.valid[:500]]


@pytest.mark.parametrize("sampler", [Uniform, Popularity, SharedUniform, InBatch, DNS, Curriculum, Logged])
def test_a_viewed_item_is_never_a_negative(sampler):
    assert len(items := drawn(sampler())) and items.min() >= 3


def test_logged_negatives_take_their_share_and_can_be_a_curriculums_pool():
    assert float((drawn(Logged(count=8, share=0.5)) == 3).float().mean()) == pytest.approx(0.5 + 0.5 / 5, abs=0.03)
    assert set(drawn(Curriculum(pool=Logged(count=4, share=1))).tolist()) == {3}


@pytest.mark.parametrize(
    "model", ["--config ease", "--model.encoder RecencyRidge", "--config mf --trainer.max_epochs 30"]
)
def test_weights_count_and_one_slip_does_not(model, lightrec):
    """Item 0 goes with 1 for half its users and with 2 for the others, and only the weights favour one of them."""
    for heavy, light in ((1, 2), (2, 1)):
        rows = [(user, 0, 2) for user in range(41)] + [(user, 3 + user % 9, 2) for user in range(50, 90)]
        rows += [(user, heavy, 8) if user % 2 else (user, light, 1) for user in range(40)]
        rows[41] = (50, 8, 10**12)
        pl.DataFrame(rows, schema=["user", "item", "plays"], orient="row").write_csv("log.csv")
        lightrec.fit(f"{model} --data.path log.csv --data.weight_column plays --data.split none", f"run{heavy}")
        assert items(load(f"run{heavy}").recommend(40, k=1)) == [heavy]


def test_a_model_that_cannot_use_weights_says_so(lightrec, log):
    outcome = lightrec("fit --config itemknn --data.path log.csv --data.weight_column time --report false --out run")
    assert "ItemKNN cannot use weights" in outcome.err


def test_a_history_file_drops_what_the_log_would_have(lightrec):
    rows = [f"u{user},{item},{1 if item == 3 else 5}" for user in range(9) for item in (user % 3, 3, 4 + user % 3)]
    Path("log.csv").write_text("\n".join(["user,item,rating", *rows]))
    Path("new.csv").write_text("user,item,rating\nn,0,4\nn,1,1\n")
    assert (
        "9 rows with a rating below 3"
        in lightrec("fit --config ease --data.path log.csv --data.split none --report false --out run").err
    )
    lists = load("run").recommend(history="new.csv")
    assert items(lists)[0] == 4 and not {0, 1} & set(items(lists))
    assert lists.filter(pl.col("item") == "5")["score"].item() == pytest.approx(0)


@needs_data
def test_taobao_has_the_published_counts():
    counts = InteractionData(name="taobao", split="none").dataset.counts_by_type()
    assert {name: of["train"] for name, of in counts.items()} == {"view": 873_954, "cart": 195_476, "buy": 92_180}
