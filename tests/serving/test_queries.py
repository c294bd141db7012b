"""Every caller asks a ranker in the same way."""

from pathlib import Path

import polars as pl
import pytest
import torch
from torch.testing import assert_close

from helpers import given_split, recommender
from lightrec import Encoder, Query, Ranker, load
from lightrec.encoders import MF
from lightrec.errors import LightrecError
from lightrec.ranking.lists import top_items
from lightrec.testing import EncoderSuite

DAY = 86_400 * 10**6


class Next(Encoder):
    """Scores the item after a user's latest, by that event's age in days."""

    def ranker(self):
        return _Next()


class TestNext(EncoderSuite):
    plugin = Next


class _Next(Ranker):
    def answer(self, query):
        assert query.histories.lengths.min() > 0
        last, size = query.histories.offsets[1:] - 1, query.graph.num_items
        ages = 1 + (query.time - query.histories.times[last]) / DAY
        return torch.zeros(len(query), size).scatter_(1, (query.histories.items[last, None] + 1) % size, ages[:, None])


@pytest.mark.parametrize(
    "encoder",
    ["{}", """Blend --model.encoder.main {} --model.encoder.others [Popular] --model.encoder.weights [1,0.01]"""],
)
def test_a_ranker_of_order_and_time_serves_every_caller(lightrec, encoder):
    days = {"a": "3 1 4 5", "b": "5 2 3 4", "c": "1 2 3 4 5 6"}
    rows = [f"{user},{item},2024-01-0{day}\n" for user in days for day, item in enumerate(days[user].split(), 1)]
    Path("log.csv").write_text("user,item,when\n" + "".join(reversed(rows)))
    flags = "--data.time_column when --data.validation_share 0 --model.k [1] --stopping.monitor recall@1"
    results = lightrec.fit(f"--model.encoder {encoder.format(f'{__name__}.Next')} --data.path log.csv {flags}")
    assert results["test"]["recall@1"] == 1
    run = load("run")
    assert run.recommend(["a", "b"], k=1, include_seen=True)["item"].to_list() == ["6", "5"]  # after all events
    news = pl.DataFrame(
        {"user": ["new", "new", "b"], "item": [4, 1, 1], "when": ["2024-01-09", "2024-01-08", "2023-01-01"]}
    )
    lists = run.recommend(history=news, k=1, include_seen=True)
    assert lists["user", "item", "source"].rows() == [("new", "5", "history"), ("b", "5", "history")]
    assert "Blend" in encoder or lists["score"].to_list() == [1, 6]
    assert run.recommend(history=news.drop("when"), k=1, include_seen=True)["item"].to_list() == ["2", "2"]
    assert run.similar(2.0, k=1)["similar"].to_list() == ["3"]
    with pytest.raises(LightrecError, match="'soon' is not a time"):
        run.recommend(history=news.with_columns(when=pl.lit("soon")), k=1)


def test_one_query_may_mix_known_new_and_unknown_users():
    model = recommender(MF(4))
    model.bind(given_split("ax ay bx bz cw cx").dataset)
    ranker, graph = model.parts.ranker(), model.encoder.graph
    query = Query(graph, torch.tensor([-1, 2, -1, 0]), graph.histories[torch.tensor([1, 2, -1, 0])], graph.histories)
    lists = top_items(ranker, query, 4)
    assert lists.is_fallback.tolist() == [False, False, True, False] and lists.scores[2].tolist() == [3, 1, 1, 1]
    alone = [top_items(ranker, query[torch.tensor([place])], 4).scores for place in range(4)]
    assert_close(lists.scores, torch.cat(alone))
    assert_close(lists.scores[3], ranker.scores(torch.tensor([0]), None)[0].sort(descending=True).values)


@pytest.mark.parametrize("option", ["basket", "history"])
def test_an_item_that_comes_twice_is_kept_in_its_place(lightrec, log, monkeypatch, option):
    lightrec.fit("--config trending --data.path log.csv")
    asked, items = [], ["i5", "i20", "i5"]
    monkeypatch.setattr("lightrec.serving.predictor.Predictor._lists", lambda _, ids, query, *__: asked.append(query))
    load("run").recommend(**{option: items if option == "basket" else pl.DataFrame({"user": "new", "item": items})})
    assert asked[0].graph.items.at(asked[0].histories.items).to_list() == items
