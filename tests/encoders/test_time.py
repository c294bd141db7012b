"""Recency in the graph, and the time and the arithmetic that a fit may spend."""

import itertools
import json
from pathlib import Path

import polars as pl
import pytest
import torch
from torch.testing import assert_close

from helpers import set_up
from lightrec import InteractionData, LightrecError, Recommender
from lightrec.encoders import EASE
from lightrec.ranking import Query
from lightrec.ranking.fold_in import FoldIn

START, DAY = 1_700_000_000, 86_400


def dataset_of(events, **settings):
    rows = [(user, item, START + DAY * day) for user, item, day in events]
    log = pl.DataFrame(rows, schema=["user", "item", "time"], orient="row")
    return InteractionData.from_frames(log, **{"split": "none", **settings}).dataset


EVENTS = [("a", "x", 90), ("a", "x", 98), ("a", "y", 100), ("b", "y", 96), ("b", "z", 0)]


def test_an_edge_weighs_what_its_latest_event_is_worth():
    graph = dataset_of(EVENTS, half_life=2).graph
    weights = torch.tensor([[0.5, 1, 0], [0, 0.25, 0.05]])
    normalized = weights / (weights.sum(1, keepdim=True) * weights.sum(0)).sqrt()
    assert_close(graph.normalized_matrix().dense(), normalized)
    assert_close(graph.normalized_adjacency().dense()[:2, 2:], normalized)
    inverse = torch.linalg.inv(weights.T @ weights + torch.eye(3))
    expected = weights @ (-inverse / inverse.diagonal()).fill_diagonal_(0)
    assert_close(set_up(EASE(ridge=1), graph).ranker().answer(Query.of_graph(graph)), expected)


def test_recency_needs_times():
    with pytest.raises(LightrecError, match="half_life needs times"):
        InteractionData.from_frames(pl.DataFrame({"user": [1, 2], "item": [1, 2]}), half_life=2).dataset  # noqa: B018


def test_a_spent_budget_ends_training_and_a_larger_one_carries_on(lightrec, log):
    lightrec.fit("--config mf --data.path log.csv --trainer.max_epochs 3 --time_budget 1e-6")
    lightrec("fit --resume run")
    assert json.loads(Path("run/results.json").read_text())["epochs"]["trained"] == 1
    lightrec("fit --resume run --time_budget 1e6")
    assert json.loads(Path("run/results.json").read_text())["epochs"]["trained"] == 3


def test_a_refit_under_a_budget_takes_the_steps_of_the_model_that_was_scored(lightrec, log, monkeypatch):
    checks = itertools.count(1)
    monkeypatch.setattr("lightrec.support.budget.is_late", lambda: next(checks) >= 3)
    lightrec.fit("log.csv --config mf --data.batch_size 20 --time_budget 1000 --refit true")
    assert [torch.load(f"run/{name}.ckpt")["global_step"] for name in ("best", "refit")] == [3, 3]


def test_a_resume_that_weighs_otherwise_refits_and_one_that_does_not_keeps_the_refit(lightrec, log):
    lightrec.fit("log.csv --model.encoder.main Popular --model.encoder.others [EASE] --time_budget 1e-6 --refit true")
    assert "Refitting" in lightrec("fit --resume run --time_budget 1e6").err
    assert Recommender.load_from_checkpoint("run/refit.ckpt").encoder.weights[1] > 0
    assert "Refitting" not in lightrec("fit --resume run").err


def test_a_part_whose_settings_cannot_be_tried_in_memory_is_left_out(lightrec, log, monkeypatch):
    monkeypatch.setattr("lightrec.models.ridge._BYTES_PER_ENTRY", 2**50)
    choice = lightrec.fit("--data.path log.csv --trainer.max_epochs 1")["choice"]
    assert "RecencyRidge" in choice and "SequentialRidge" not in choice


def test_a_tight_budget_keeps_the_baselines_and_a_sample_is_called_one(lightrec, log):
    flags = "--data.repeats true --model.encoder.budget 1e4 --data.validation_users 5 --trainer.max_epochs 1"
    outcome = lightrec(f"fit --data.path log.csv --out run {flags}")
    assert list(json.loads(Path("run/results.json").read_text())["choice"])[1:] == ["Popular", "Trending", "BuyAgain"]
    assert "on a sample of 5 users" in outcome.out and "on a sample of 5 users" in Path("run/report.html").read_text()


def test_fold_in_is_fitted_on_histories_as_it_is_given_them():
    events = [(f"u{user}", f"i{(user * step) % 11}", user % 7 + step) for user in range(60) for step in range(1, 5)]
    graph = dataset_of(events, half_life=2).graph
    items, histories = torch.randn(graph.num_items, 3), Query.of_graph(graph).matrix
    users = histories.multiply(items) / histories.row_lengths()[:, None]
    assert_close(FoldIn(users, items, graph)(histories), users, atol=1e-3, rtol=0)
