"""Recency in the graph, the combiner, and what `default` makes of a log with times."""

import json
from pathlib import Path

import numpy as np
import polars as pl
import pytest
import torch
import yaml
from lightrec.ranking.combiner import CombinedRanker, fit_combiner
from lightrec.ranking.signals import signals
from lightrec.training.config.default import suited_to_data
from torch.testing import assert_close

from helpers import set_up
from lightrec import InteractionData, LightrecError, load
from lightrec.encoders import EASE
from lightrec.ranking import Query
from lightrec.ranking.ensemble import EnsembleRanker
from lightrec.ranking.fold_in import FoldIn
from lightrec.ranking.rankers import QueryRanker
from lightrec.training.building import build

START, DAY = 1_700_000_000, 86_400


def dataset_of(events, **settings):
    rows = [(user, item, START + DAY * day) for user, item, day in events]
    log = pl.DataFrame(rows, schema=["user", "item", "time"], orient="row")
    return InteractionData.from_frames(log, **{"split": "none", **settings}).dataset


def config_of(run):
    return yaml.safe_load(Path(run, "config.yaml").read_text())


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


def test_the_signals_of_one_pair():
    query = Query.of_graph(dataset_of(EVENTS, repeats=True).graph)
    of_a_and_x = signals(query, torch.tensor([[0], [0]]), [2.0])[0, 0]
    decayed = 2**-5 + 2**-1
    trends = [2 / (5 / 3) + 0.01, decayed / ((decayed + 1 + 0.25) / 3) + 0.01]
    expected = [*np.log(trends), np.log(4), 1 / 11, np.log(3), np.log1p(decayed), 1 / np.log(3), 1 / np.log(4), 2 / 3]
    assert_close(of_a_and_x, torch.tensor(expected).float())


def test_the_combiner_learns_what_no_part_knows_and_validates_out_of_fold():
    """Each of 400 users has five items, and then the latest of them again. The only part scores at random."""
    random = np.random.default_rng(0)
    walks = [random.permutation(30)[:5].tolist() for _ in range(400)]
    events = [(user, item, day) for user, walk in enumerate(walks) for day, item in enumerate([*walk, walk[-1]])]
    dataset = dataset_of(events, repeats=True, split="date", validation_days=0.5, test_days=0)
    noise = torch.rand(400, 30)
    ensemble = EnsembleRanker([QueryRanker(dataset.graph, lambda query: noise[query.users])], [1.0])
    query = Query.of_dataset(dataset, "validation")
    state, gain = fit_combiner(ensemble, query, dataset.matrix("validation"))

    def hits(state):
        return CombinedRanker(ensemble.rankers, [1.0], state).answer(query).argmax(1) == dataset.edges["validation"][1]

    assert gain > 0.5 and hits(state).all()
    for name in ("linear", "output"):
        state[name][1] *= -1
    assert torch.equal(hits(state), query.users % 4 != 1)


def test_the_default_finds_order_and_its_refit_keeps_the_combiner(lightrec, monkeypatch):
    """Most steps go to the next item on a ring. All times are tied, so the order of the rows decides."""
    random = np.random.default_rng(0)
    steps = random.choice([1, 1, 1, 7], (300, 8)).cumsum(1) + random.integers(60, size=(300, 1))
    rows = [f"u{user},i{item % 60},2024-03-01" for user, walk in enumerate(steps) for item in walk]
    Path("log.csv").write_text("\n".join(["user,item,date", *rows]))
    monkeypatch.setattr("lightrec.models.blend.fit_combiner", lambda *given: (kept_state(*given), 0.01))
    results = lightrec.fit("--data.path log.csv --data.split leave_one_out --trainer.max_epochs 1 --refit true")
    assert next(iter(results["choice"])) == "SASRec"
    assert results["test"]["ndcg@10"] > 0.6
    assert load("run").evaluate() == pytest.approx(results["test"])
    best, refit = (torch.load(f"run/{name}.ckpt")["state_dict"] for name in ("best", "refit"))
    assert_close(best["encoder.combiner._extra_state"], refit["encoder.combiner._extra_state"])
    assert len(lightrec("recommend run --user u1").rows) == 10


def kept_state(ensemble, query, held_out):
    """As if the combiner had helped, which on a log so simple is a matter of luck."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("lightrec.ranking.combiner.Candidates.ndcg", lambda self, weights: float(weights[1]))
        return fit_combiner(ensemble, query, held_out)[0]


@pytest.mark.parametrize(
    ("flags", "parts"),
    [
        ("--data.repeats true --model.encoder.main.dim 8", "ChebyCF Popular Trending BuyAgain RecencyRidge"),
        ("--model.encoder.others [Popular]", "Popular"),
        ("--data.protocol 1", "ChebyCF EASE Popular"),
    ],
)
def test_the_users_settings_win_over_the_overlays(lightrec, log, flags, parts):
    choice = lightrec.fit(f"--data.path log.csv --trainer.max_epochs 1 {flags}")["choice"]
    assert list(choice)[:6] == ["LightGCN", *parts.split()]
    assert config_of("run")["model"]["encoder"]["init_args"]["main"]["init_args"]["dim"] == (
        8 if "dim" in flags else 64
    )


def test_a_log_without_times_gets_the_plain_default(lightrec, log):
    pl.read_csv(log).drop("time").write_csv(log)
    results = lightrec.fit("--data.path log.csv --trainer.max_epochs 1")
    assert list(results["choice"]) == ["LightGCN", "ChebyCF", "EASE", "Popular"]
    assert config_of("run")["time_budget"] is None


@pytest.mark.parametrize(("flags", "budget"), [([], 120), (["--trainer.max_epochs=500"], None)])
def test_the_default_has_a_budget_unless_the_user_says_how_long_to_train(log, flags, budget):
    assert suited_to_data(build([f"--data.path={log}", *flags])).config.time_budget == budget


def test_a_spent_budget_ends_training_and_a_larger_one_carries_on(lightrec, log):
    lightrec.fit("--config mf --data.path log.csv --trainer.max_epochs 3 --time_budget 1e-6")
    lightrec("fit --resume run")
    assert json.loads(Path("run/results.json").read_text())["epochs"]["trained"] == 1
    lightrec("fit --resume run --time_budget 1e6")
    assert json.loads(Path("run/results.json").read_text())["epochs"]["trained"] == 3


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
