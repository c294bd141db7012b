"""From an item table to lists that hold items nobody has had."""

import json
import logging
import random
from datetime import date, timedelta
from pathlib import Path

import polars as pl
import pytest
import torch
from polars.testing import assert_frame_equal
from torch.testing import assert_close

import lightrec as library
from helpers import named_edges, set_up
from lightrec import InteractionData, Query, load
from lightrec.data.features.kinds import recognised, with_vectors_joined
from lightrec.data.features.vectorizer import Column
from lightrec.encoders import Content
from lightrec.errors import LightrecError
from lightrec.ranking.new_items import NewItemRanker
from lightrec.ranking.rankers import QueryRanker

TASTES = ["garden", "kitchen", "music", "sport"]


@pytest.fixture
def shop():
    """120 users who each keep to one of four tastes, and 160 items, of which the last 8 were never sold."""
    chance = random.Random(0)
    pairs = [(f"u{user}", f"i{user % 4 + 4 * item}") for user in range(120) for item in chance.sample(range(38), 10)]
    pl.DataFrame(pairs, ["user", "item"], orient="row").write_csv("log.csv")
    items = [
        (f"i{item}", f"a fine {TASTES[item % 4]} thing number{item}", chance.randrange(99), "EUR")
        for item in range(160)
    ]
    pl.DataFrame(items, ["item", "title", "price", "currency"], orient="row").write_csv("items.csv")
    return "--data.path log.csv --data.items_path items.csv"


def is_right(row):
    return int(row["user"][1:]) % 4 == int(row["item"][1:]) % 4


@pytest.mark.parametrize(
    ("name", "cell", "kind"),
    [
        ("colour", lambda row: ["red", "dark blue"][row % 2], "category"),
        ("brand_id", lambda row: str(row % 30), "category"),
        ("genres", lambda row: ["Drama|War", "Drama", "Sci-Fi|War|Comedy"][row % 3], "tags"),
        ("tags", lambda row: [row % 3, 7], "tags"),
        ("price", lambda row: f"€{row},99", "number"),
        ("launched", lambda row: f"{1950 + row}-03-01", "number"),
        ("title", lambda row: f"Set of {row} tins, with lids number{row}", "text"),
        ("embedding", lambda row: f"[0.{row}, -1.5, 2e-3]", "vector"),
        ("embedding", lambda row: [row / 2, 1.0], "vector"),
        ("embedding", lambda row: ["[]", "NULL", "[0.1, 0.2]"][row] if row < 3 else f"[0.{row}, 1, 2]", "vector"),
        ("weight", lambda row: f"0.{row}" if row % 2 else ["N/A", "inf", "-"][row % 3], "number"),
        ("plan", lambda row: ["None", "Gold"][row % 2], "category"),
        ("image", lambda row: f"https://shop.test/{row}.png", None),
        ("ean", lambda row: str(4006381333000 + row), None),
        ("currency", lambda row: "EUR", None),
    ],
)
def test_a_columns_kind_is_recognised(name, cell, kind):
    assert recognised(pl.Series(name, [None, *map(cell, range(60))])) == kind


def test_only_training_items_are_fitted_on_and_every_oddity_is_counted(caplog):
    Path("items.csv").write_text("item,colour\nx,red\nx,red\nx,blue\ny,blue\nt,green\nz,\nn,red\n")
    frames = (pl.DataFrame({"user": "a", "item": list(items)}) for items in ("xyzw", "t"))
    with caplog.at_level(logging.INFO, "lightrec"):
        dataset = InteractionData.from_frames(
            next(frames), test=next(frames), split="none", items_path="items.csv"
        ).dataset
    features = dataset.features["item"]
    assert features.columns[0].terms == ["blue", "red"] and dataset.items.to_list() == list("twxyz")
    assert features.of_log.dense().tolist() == [[0, 0], [0, 0], [0, 1], [1, 0], [0, 0]]
    assert features.extra.to_list() == ["n"] and features.of_extra.dense().tolist() == [[0, 1]]
    for note in ("2 further rows", "1 item of the log not", "1 item in it alone", "1 empty cell", "1 cell with only"):
        assert note in caplog.text


def test_content_is_a_ridge_regression_from_the_features(shop):
    graph = InteractionData("log.csv", items_path="items.csv", split="new_items").dataset.graph
    inputs, had = torch.nn.functional.pad(graph.item_features.dense(), (0, 1), value=0.25), graph.matrix.dense()
    trained = inputs[graph.item_degrees > 0].double()
    walk = (had / had.sum(0).clamp(min=1)).T @ (had / had.sum(1, keepdim=True).clamp(min=1))
    sums = ((had + 2 * had @ walk) @ inputs).double() ** 0.7
    expected = torch.linalg.solve(trained.T @ trained + 5 * torch.eye(inputs.shape[1]), sums.T).T @ inputs.double().T
    actual = set_up(Content(ridge=5, spread=3, power=0.7), graph).ranker().answer(Query.of_graph(graph))
    assert_close(actual.double(), expected, atol=2e-3, rtol=0)


def test_new_items_holds_out_whole_items(shop):
    Path("new.txt").write_text("i0\ni1\n")
    dataset = InteractionData("log.csv", split="new_items", test_items="new.txt").dataset
    train, validation, test = (
        {item for _, item in named_edges(dataset, part)} for part in ("train", "validation", "test")
    )
    assert test == {"i0", "i1"} and not test & (train | validation) and len(validation - train) >= 8


@pytest.mark.parametrize(
    "model",
    [
        "--config content",
        "--config default",
        "--config mf --model.feature_encoder FeatureSum --model.feature_encoder.id_dropout 1",
        "--config lightgcn --model.feature_encoder FeatureMLP --model.scorer CosineDegree --model.lr 0.03",
        "--config ngcf --model.feature_encoder FeatureSum --model.lr 0.02",
        "--config sasrec --model.feature_encoder FeatureSum --model.lr 0.02",
    ],
)
def test_every_kind_of_model_ranks_new_items_by_their_features(lightrec, shop, model):
    results = lightrec.fit(
        f"{model} {shop} --data.split new_items --data.item_features [title] --trainer.max_epochs 8 --model.k [5]"
        " --stopping.monitor recall@5"
    )
    assert results["among_new_items"]["test"]["recall@5"] > 0.5 and not results["old_items"]["test"]
    Path("new.txt").write_text("".join(f"i{item}\n" for item in range(152, 160)))
    rows = lightrec("recommend run --only-items new.txt -k 2").rows
    assert {row["source"] for row in rows} == {"features"} and sum(map(is_right, rows)) > 0.9 * 240


def test_the_default_uses_a_table_unasked_and_takes_todays_catalogue(lightrec, shop):
    told = lightrec(f"fit {shop} --trainer.max_epochs 3 --refit true --out run")
    assert "title: text" in told.err and "price: number" in told.err and "currency" in told.err
    assert "Content" in json.loads(Path("run/results.json").read_text())["choice"]
    Path("today.csv").write_text(Path("items.csv").read_text() + "i1002,the newest music thing,5,EUR\n")
    rows = lightrec("recommend run -k 20 --catalog today.csv").rows
    new = [row for row in rows if row["source"] == "features"]
    assert sum(map(is_right, new)) > 0.9 * len(new) and 0.01 < len(new) / len(rows) <= 0.25
    alone = lightrec("recommend run --user u2 -k 40 --catalog today.csv --explain").rows
    assert next(row for row in alone if row["item"] == "i1002")["because"].startswith("new, and like a fine music")
    new = [row for row in alone if row["source"] == "features" and is_right(row)]
    assert all(row["because"].count("a fine") == row["because"].count("music") > 0 for row in new)
    Path("new.txt").write_text("i1002\n")
    (filler,) = lightrec("recommend run --user nobody --catalog today.csv --only-items new.txt --explain").rows
    assert filler["source"] == filler["because"] == "new"
    assert all("music" in row["title"] for row in lightrec("similar run --item i1002 -k 3 --catalog today.csv").rows)
    lightrec("export run --output out")
    assert "i159" in pl.read_parquet("out/neighbours.parquet")["item"]


def test_exported_vectors_include_new_items(shop):
    frames = {"log": pl.read_csv("log.csv"), "items_path": pl.read_csv("items.csv")}
    run = library.fit(
        config="mf", model={"feature_encoder": "FeatureSum"}, trainer={"max_epochs": 2}, report=False, **frames
    )
    run.export("out")
    users, items = (pl.read_parquet(f"out/{side}.parquet") for side in ("users", "items"))
    score = users.filter(user="u1")["vector"].to_numpy()[0] @ items.filter(item="i159")["vector"].to_numpy()[0]
    assert run.recommend("u1", only_items="i159")["score"][0] == pytest.approx(score, abs=1e-5)


def test_a_model_without_features_says_that_it_cannot_rank_new_items(lightrec, shop):
    lightrec.fit("--config popular --data.path log.csv")
    assert "8 new items, such as 'i152', cannot be ranked" in lightrec("recommend run --catalog items.csv").err


def test_a_new_item_goes_as_far_down_as_its_features_rank_it(shop):
    graph = InteractionData("log.csv").dataset.graph
    falling = -torch.arange(graph.num_items + 3.0)
    by_features = falling.index_put((torch.tensor([-3, -2, -1]),), torch.tensor([-2.5, -2.6, -500]))
    old, features = (QueryRanker(graph, lambda query, of=of: of[None].clone()) for of in (falling[:-3], by_features))
    query = Query.of_items(graph, torch.tensor([0]))
    order = NewItemRanker(graph, old, features, falling <= falling[-3], 2).answer(query)[0].argsort(descending=True)
    assert [order.tolist().index(graph.num_items + new) for new in range(3)] == [7, 11, graph.num_items + 2]


@pytest.mark.parametrize("helps", [True, False])
def test_a_new_user_gets_a_list_by_attributes_where_they_carry_anything(lightrec, shop, helps):
    hobby = [TASTES[user % 4] if helps else "old" if user == 0 else "young" for user in range(120)]
    pl.DataFrame({"user": [f"u{user}" for user in range(120)], "hobby": hobby}).write_csv("users.csv")
    lightrec.fit("--config ease --data.path log.csv --data.users_path users.csv")
    Path("joined.csv").write_text("user,hobby\nu1001,kitchen\nu1002,\n")
    rows = lightrec("recommend run --user-table joined.csv --user u1001 u1002").rows
    assert [row["source"] for row in rows] == ["features" if helps else "popular"] * 10 + ["popular"] * 10
    assert all(map(is_right, rows[:10])) == helps


def test_columns_computed_from_the_whole_log_are_left_out():
    chance = random.Random(0)
    items = chance.choices(range(100), [1 / (5 + item) for item in range(100)], k=1500)
    days = [date(2020, 1, 1) + timedelta(place) for place in range(1500)]
    log = pl.DataFrame({"user": [place % 150 for place in range(1500)], "item": items, "date": days})
    table = log.group_by("item", maintain_order=True).agg(
        sold=pl.len(), recent=(pl.col("date") >= days[1200]).sum(), seen=pl.max("date"), launched=pl.min("date")
    )
    prices = pl.Series([chance.uniform(5, 15) for _ in table["item"]])
    table = table.with_columns(
        price=prices, revenue=prices * pl.col("sold"), place=pl.col("sold").rank(descending=True)
    )

    def columns(**settings):
        data = InteractionData.from_frames(log, items_path=table, repeats=True, **settings)
        return [column.name for column in data.dataset.features["item"].columns]

    assert columns(test_days=150) == ["launched", "price"]
    assert columns(split="none") == table.columns[1:]
    with pytest.warns(match="seems to have sold from the whole log"):
        assert columns(test_days=150, item_features=["sold"]) == ["sold"]


def test_a_stored_run_resumes_with_the_columns_that_it_had(lightrec, shop, monkeypatch):
    before = lightrec.fit(f"--config content {shop}")["test"]
    monkeypatch.setattr("lightrec.data.features.fitting.leaking", lambda *_: ["price"])
    lightrec("fit --resume run")
    assert load("run").evaluate() == pytest.approx(before)


def test_a_version_that_would_run_a_text_models_code_is_refused(monkeypatch):
    monkeypatch.setattr("lightrec.data.features.vectorizer.require_extra", lambda *_: None)
    monkeypatch.setattr("lightrec.data.features.vectorizer.version", lambda package: "5.1.0")
    with pytest.raises(LightrecError, match="sentence-transformers>=6"):
        Column.fitted(pl.Series("title", ["a fine thing"]), "text", "their-folder")


def test_a_sentence_model_knows_words_that_the_log_never_had(lightrec, shop):
    pytest.importorskip("sentence_transformers")
    flags = "--data.text_model sentence-transformers/all-MiniLM-L6-v2 --data.item_features [title]"
    outcome = lightrec.attempt(f"fit --config content {shop} {flags} --report false --out run")
    if "cannot be loaded" in outcome.err:
        pytest.skip("the model cannot be downloaded here")
    today = pl.DataFrame({"item": ["i0", "guitar", "saucepan"], "title": [None, "electric guitar", "steel saucepan"]})
    assert load("run").recommend(["u2", "u1"], 1, catalog=today, only_items=["guitar", "saucepan"])[
        "item"
    ].to_list() == ["guitar", "saucepan"]


def test_a_new_row_is_read_in_the_spelling_of_the_fits_table():
    prices = pl.Series("price", ["n/a", *(f"{euros},99" for euros in range(40))])
    column = Column.fitted(prices, recognised(prices), None)
    assert (
        (column.block(pl.Series(["1,299"])) != column.block(pl.Series(["1,99"]))).nnz
        == 0
        < column.block(prices[2:3]).nnz
    )


def test_a_warm_start_and_a_stock_table_keep_new_items(lightrec, shop):
    flags = f"--config mf --model.feature_encoder FeatureSum {shop} --trainer.max_epochs 1"
    lightrec.fit(flags, out="first")
    Path("items.csv").write_text(Path("items.csv").read_text().replace("number1,", "novel words,"))
    lightrec.fit(f"{flags} --init-from first")
    stock = pl.DataFrame({"item": ["i0", "i159"], "in_stock": [0, 1]})
    assert load("run").recommend("u1", catalog=stock, where="in_stock = 1")["item"].to_list() == ["i159"]


def test_an_odd_cell_among_vectors_is_empty():
    for cells in (["[0.5]", "NULL", "[1, 2, 3.5]", "[3, 2, 1.5]"], [[0.5], [], [1, 2, 3.5], [3, 2, 1.5]]):
        column = pl.Series("embedding", cells, strict=False)
        assert Column.fitted(column, "vector", None).block(column).getnnz(axis=1).tolist() == [0, 0, 2, 2]
    assert with_vectors_joined(pl.DataFrame({f"emb_{place}": ["0.5", "N/A"] for place in range(8)})).width == 1


def test_a_catalogue_that_says_less_than_the_fits_table(lightrec, shop):
    items = pl.read_csv("items.csv").with_columns(emb=pl.format("[{}.5, 1, 2]", "price"))
    items.write_csv("items.csv")
    lightrec.fit(f"--config content {shop}")
    run = load("run")
    whole = run.recommend("u1", 160)
    for less in (items["item", "title"], items.with_columns(title=None)):
        assert_frame_equal(run.recommend("u1", 160, catalog=less).drop("title"), whole)
    for rows, warning in [
        ("item,title\ni0,\nn,music", "lacks price, emb, which the run learnt from. So its 1 new item, such as 'n'"),
        ("item,title,price,emb\ni0,,,\nn,music,3,0.1 0.2", "The emb of 1 item, such as 'n', does not have 3 numbers"),
    ]:
        Path("today.csv").write_text(rows)
        told = lightrec("recommend run --user u2 -k 160 --catalog today.csv")
        assert warning in told.err and "n" in [row["item"] for row in told.rows]
    Path("today.csv").write_text("item,title\nn,music\n" + "".join(f"m{row},\n" for row in range(99)))
    assert "none of the log's items" in lightrec.refusal("recommend run --catalog today.csv")
