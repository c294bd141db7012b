from pathlib import Path

import faiss
import numpy as np
import polars as pl
import pytest

from lightrec import DotRanker, Scorer, load


class Euclidean(Scorer):
    def forward(self, users, items):
        return -(users - items).square().sum(-1)

    def ranker(self, embeddings):
        return DotRanker(2 * embeddings.users(), embeddings.items(), bias=-embeddings.items().square().sum(1))


@pytest.mark.parametrize("preset", ["lightgcn", "itemknn", "userknn", "ease", "chebycf"])
def test_similar_items_share_a_taste(lightrec, log, preset):
    rank = "--model.encoder.rank 3" * (preset == "chebycf")
    lightrec.fit(f"--config {preset} {rank} --data.path log.csv --data.split none --trainer.max_epochs 20")
    rows = lightrec("similar run --item i13 i2 -k 3").rows
    assert [(row["item"], int(row["similar"][1:]) // 12, row["rank"]) for row in rows] == [
        (item, taste, rank) for item, taste in (("i13", 1), ("i2", 0)) for rank in "123"
    ]
    assert all(row["item"] != row["similar"] for row in rows)


def test_similar_is_the_cosine_without_any_bias(lightrec, log):
    lightrec.fit("--config lightgcn --data.path log.csv --model.ranking_scorer CosineDegree --trainer.max_epochs 2")
    load("run").export("out")
    vectors = {item: np.array(vector[:-1]) for item, vector in pl.read_parquet("out/items.parquet").rows()}
    similar = load("run").similar("i0", k=3, exclude_items=["i1"])
    expected = sorted((vector @ vectors["i0"] for item, vector in vectors.items() if item not in ("i0", "i1")))
    assert similar["score"].to_list() == pytest.approx(expected[:-4:-1], abs=1e-5)


def test_items_without_training_have_no_likeness(lightrec):
    Path("log.csv").write_text("user,item,time\na,x,1\na,y,2\na,late,3\nb,x,1\nb,z,2\nb,y,3\n")
    lightrec.fit("--config popular --data.path log.csv --data.validation_share 0")
    Path("titles.csv").write_text("y,Why\n")
    outcome = lightrec("similar run --item x late gone --item-names titles.csv")
    assert [(row["item"], row["similar"], row["title"]) for row in outcome.rows] == [("x", "y", "Why"), ("x", "z", "")]
    assert "such as 'late'" in outcome.err and "such as 'gone'" in outcome.err
    assert "ids look like 'x'" in lightrec.refusal("similar run --item gone")


@pytest.mark.parametrize("scorer", ["Dot", "Cosine", "CosineDegree", f"{__name__}.Euclidean"])
def test_a_faiss_search_of_the_export_reproduces_recommend(lightrec, log, scorer):
    lightrec.fit(f"--config lightgcn --data.path log.csv --model.ranking_scorer {scorer} --trainer.max_epochs 2")
    lightrec("export run --output out")
    users, items, seen = (pl.read_parquet(f"out/{name}.parquet") for name in ("users", "items", "seen"))
    assert np.array_equal(items["vector"].to_numpy(), np.load("out/items.npy"))
    assert np.array_equal(users["vector"].to_numpy(), np.load("out/users.npy"))
    index = faiss.IndexFlatIP(items["vector"].dtype.size)
    index.add(np.load("out/items.npy"))
    scores, rows = index.search(np.load("out/users.npy"), 13)
    found = pl.DataFrame(
        {"user": np.repeat(users["user"], 13), "item": items["item"][rows.ravel()], "score": scores.ravel()}
    )
    found = found.join(seen, on=["user", "item"], how="anti", maintain_order="left")
    found = found.group_by("user", maintain_order=True).head(5)
    expected = load("run").recommend(k=5)
    assert found["user", "item"].equals(expected["user", "item"])
    assert found["score"].to_list() == pytest.approx(expected["score"].to_list(), abs=1e-4)
    assert "never overwritten" in lightrec.refusal("export run --output out")


@pytest.mark.parametrize("preset", ["gfcf", "ncf"])
def test_a_model_without_vectors_exports_its_lists(lightrec, log, preset):
    lightrec.fit(f"--config {preset} --data.path log.csv --trainer.max_epochs 1")
    lightrec("export run --output out -k 3")
    lists, neighbours, popular = (pl.read_parquet(f"out/{name}.parquet") for name in ("lists", "neighbours", "popular"))
    run = load("run")
    assert lists["items"].explode().equals(run.recommend(k=3)["item"]) and len(lists) == 30
    assert neighbours.filter(item="i1")["items"][0].equals(run.similar("i1", 3)["similar"])
    assert popular["item"].equals(run.recommend(basket=[], k=3)["item"])
