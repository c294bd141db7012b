"""Logs that know no users."""

import json
from pathlib import Path

import numpy as np
import polars as pl
import pytest
import torch
from torch.testing import assert_close

from helpers import named_edges, set_up
from lightrec import InteractionData, Query, load
from lightrec.encoders import SessionKNN


def clicks(sessions=1500, items=60):
    """Each click is mostly on the item after the last, and now and then on the session's first again."""
    random, rows = np.random.default_rng(0), []
    for session in range(sessions):
        item = first = int(random.integers(items))
        for step in range(int(random.integers(1, 6))):
            rows.append((f"s{session}", f"i{item}", 1_700_000_000 + 900 * session + 30 * step))
            item = first if random.random() < 0.1 else (item + 1) % items
    return pl.DataFrame(rows, schema=["session_id", "item_id", "timestamp"], orient="row")


def test_a_log_of_sessions_needs_no_flag_and_ranks_by_the_session_so_far(lightrec):
    clicks().write_csv("clicks.csv")
    notes = lightrec("fit clicks.csv --out run --trainer.max_epochs 2").err
    results = json.loads(Path("run/results.json").read_text())
    assert "Split: by sessions" in notes and "Repeats: on" in notes and Path("run/report.html").exists()
    assert results["test"]["mrr@20"] > 0.7 > results["baselines"]["buy-again"]["test"]["mrr@20"]
    assert results["repeat"]["test"]["recall@20"] > 0.9
    Path("now.csv").write_text("session_id,item_id,timestamp\nx,i40,1702000000\nx,i7,1702000030\n")
    assert lightrec("recommend run --history now.csv -k 1").rows[0]["item"] == "i8"
    assert load("run").recommend(history=pl.DataFrame({"user": "x", "item": ["i7", "i40"]}), k=1)["item"][0] == "i41"


@pytest.mark.parametrize(
    ("columns", "settings"),
    [
        (["session_id", "item_id", "timestamp"], {}),
        (["SessionId", "ItemId"], {}),
        (["visit", "item", "time"], {"session_column": "visit"}),
        (["cookie", "item", "time"], {"user_column": "cookie", "split": "sessions"}),
        (["session_id", "item_id", "timestamp"], {"test_days": 0.2}),
    ],
)
def test_later_sessions_are_asked_as_histories_for_their_last_click(columns, settings):
    log = clicks(200)
    dataset = InteractionData.from_frames(
        log[:, : len(columns)].rename(dict(zip(log.columns, columns, strict=False))), **settings
    ).dataset
    sessions = {name: of["item_id"].to_list() for (name,), of in log.group_by("session_id")}
    numbers = {part: [int(user[1:]) for user, _ in named_edges(dataset, part)] for part in dataset.edges}
    assert max(numbers["train"]) < min(numbers["validation"]) < max(numbers["validation"]) < min(numbers["test"])
    for part in ("validation", "test"):
        query, users = Query.of_dataset(dataset, part), dataset.scored_users(part)
        asked = {
            dataset.users.at(user)[0]: dataset.items.at(query.histories[user].items).to_list()
            for user in users[:, None]
        }
        wanted = dict(named_edges(dataset, part))
        assert asked == {name: sessions[name][:-1] for name in wanted if len(sessions[name]) > 1} != {}
        assert all(item == sessions[name][-1] for name, item in wanted.items())
        assert (query.users[users] == -1).all() and not query.known.lengths[users].any()
        assert (query.histories[users].latest(1).times == query.time).all()


def test_a_held_out_session_shows_only_the_views_before_its_purchase():
    steps = [("view", "a", 0), ("view", "b", 1), ("purchase", "b", 2), ("view", "c", 3)]
    rows = [(f"s{n}", item, type_, 1_700_000_000 + 600 * n + at) for n in range(30) for type_, item, at in steps]
    log = pl.DataFrame(rows, schema=["session_id", "item_id", "event", "timestamp"], orient="row")
    dataset = InteractionData.from_frames(log).dataset
    for part in ("validation", "test"):
        events = Query.of_dataset(dataset, part).events[dataset.scored_users(part)]
        assert dataset.items.at(events.items).to_list() == ["a", "b"] * 3
    assert int((dataset.graph.activity.lengths > 0).sum()) == 24


def test_session_knn_sums_the_nearest_sessions():
    graph = InteractionData.from_frames(clicks(80, 15)).dataset.graph
    model, query = (
        set_up(SessionKNN(neighbours=5, steps=2, half_life=0.3), graph),
        Query.of_graph(graph)[torch.arange(8)],
    )
    sessions, rarity = graph.matrix.dense(), (graph.num_users / graph.item_degrees).log1p()
    ages = torch.tensor(
        [(graph.histories.end - of.times[-1]) / 86400e6 if len(of.items) else 0 for of in graph.histories]
    )
    worth = 0.5 ** (ages / 0.3) / sessions.sum(1).clamp(min=1).sqrt()
    for history, scores in zip(query.histories, model.ranker().answer(query), strict=True):
        weights = torch.zeros(graph.num_items)
        for back, item in zip(history.steps_back, history.items, strict=True):
            weights[item] = (-back / 2).exp() * rarity[item]
        likeness, nearest = (sessions @ weights * worth).topk(5)
        assert_close(scores, likeness.square() @ sessions[nearest])
