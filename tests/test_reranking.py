"""Signals and rerankers, from their formulas to a stored run's lists."""

import os
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import polars as pl
import pytest
import torch
from torch.testing import assert_close

from helpers import ROOT, set_up
from lightrec import InteractionData, LightrecError, Query, Recommender, Signal, Validation, load
from lightrec.data.histories import Histories
from lightrec.encoders import Popular
from lightrec.ranking.accuracy import Accuracy
from lightrec.ranking.baskets import BoughtTogether, with_baskets
from lightrec.ranking.calibration import Calibration, Evidence
from lightrec.ranking.ensemble import EnsembleRanker
from lightrec.ranking.fallback import Fallback
from lightrec.ranking.rankers import QueryRanker, popularity
from lightrec.ranking.reranked import shortlist
from lightrec.rerankers import MLP, Shortlists
from lightrec.signals import Due, HistoryLength, ItemTrend, OwnRecord, RebuyRate, signals_for
from lightrec.testing import small_dataset

START, DAY = 1_700_000_000, 86_400
EVENTS = [("a", "x", 90), ("a", "x", 98), ("a", "y", 100), ("b", "y", 96), ("b", "z", 0)]
AGAIN = "--data.path log.csv --data.repeats true --data.validation_days 1 --data.test_days 1 --model.k [1]"
AGAIN += " --stopping.monitor recall@1"


def log_of(events):
    rows = [(user, item, START + DAY * day) for user, item, day in events]
    return pl.DataFrame(rows, schema=["user", "item", "time"], orient="row")


def returning(times):
    """Each of 400 users has five items, and then the latest of them again, once a day."""
    random = np.random.default_rng(0)
    walks = [random.permutation(30)[:5].tolist() for _ in range(400)]
    return log_of((user, *of[::-1]) for user, walk in enumerate(walks) for of in enumerate(walk + walk[-1:] * times))


def test_the_signals_of_one_pair():
    query = Query.of_graph(InteractionData.from_frames(log_of(EVENTS), split="none", repeats=True).dataset.graph)
    signals = [ItemTrend([2.0]), HistoryLength(), RebuyRate(), OwnRecord([2.0])]
    of_a_and_x = torch.cat([signal(query, torch.tensor([[0], [0]]))[0, 0] for signal in signals])
    decayed = 2**-5 + 2**-1
    trends = [2 / (5 / 3) + 0.01, decayed / ((decayed + 1 + 0.25) / 3) + 0.01]
    expected = [*np.log(trends), np.log(4), 1 / 11, np.log(3), np.log1p(decayed), 1 / np.log(3), 1 / np.log(4), 2 / 3]
    assert_close(of_a_and_x, torch.tensor(expected).float())


def test_how_due_an_item_is():
    events = [*EVENTS, ("b", "z", 30), ("b", "w", 30)]
    graph = InteractionData.from_frames(log_of(events), split="none", repeats=True).dataset.graph
    x, y, z, w = graph.items.rows(["x", "y", "z", "w"]).tolist()
    values = Due()(Query.of_graph(graph), torch.tensor([[x, z], [y, w]]))

    def mean(days, prior):
        return (np.log1p(days).sum() + 2 * prior) / (len(days) + 2)

    usual = np.log1p([8, 30]).mean()
    of_x, of_z, wait = mean([8], usual), mean([30], usual), np.log1p(2)
    of_a = mean([8, 2], (of_x + of_z + 2 * usual) / 4)
    expected = [[wait - of_x, wait - of_a, wait - mean([8], of_x), of_x, of_a], [0, 0, 0, of_z, of_a]]
    assert_close(values[0], torch.tensor(expected).float())


def test_a_calibration_recovers_the_probabilities_that_drew_the_hits():
    evidence = Evidence(torch.randn(4000, 1), torch.randn(4000, 30).log_softmax(1), -3 * torch.rand(4000, 30))
    activity, shares, shortfalls = evidence
    odds = (0.5 * activity + 1 + 1.2 * shares).exp() + (-4 + shortfalls).exp()
    truth = odds / (1 + odds)
    fitted = Calibration.fitted(evidence, torch.rand_like(truth) < truth, torch.ones_like(truth), [], 1.0)
    assert (fitted.log_odds(evidence).sigmoid() - truth).abs().mean() < 0.05 * truth.mean()


def test_bought_together_is_its_formula():
    orders = [("a", "xyz", 0), ("a", "xw", 10), ("b", "yw", 20), ("b", "z", 30)]
    events = [(user, item, day) for user, items, day in orders for item in items]
    graph = InteractionData.from_frames(log_of(events), split="none", repeats=True).dataset.graph
    basket = Histories(torch.tensor([0, 2]), graph.items.rows(["x", "y"]))
    scores = BoughtTogether(10, 2).answer(with_baskets(Query.of_graph(graph)[torch.tensor([-1])], basket))
    for item in "xyzw":
        expected = sum(
            len({*items} & {"x", "y"}) ** 2 / 12 * 2 ** ((day - 30) / 10) / len(items) ** 0.5
            for _, items, day in orders[:3]
            if item in items
        )
        assert float(scores[0, graph.items.rows([item])]) == pytest.approx(expected, rel=1e-4)


def test_the_mlp_is_its_formula():
    shapes = {"hidden": (3, 4), "bias": (1, 4), "output": (4, 1), "linear": (3, 1), "mean": (3,)}
    state, features = {name: torch.randn(shape) for name, shape in shapes.items()}, torch.randn(2, 5, 3)
    state["spread"] = torch.rand(3) + 0.5
    standard = (features - state["mean"]) / state["spread"]
    expected = standard @ state["linear"] + (standard @ state["hidden"] + state["bias"]).relu() @ state["output"]
    mlp = set_up(MLP(), InteractionData.from_frames(log_of(EVENTS), split="none").dataset.graph)
    assert_close(mlp.predictor(state)(features), expected[:, :, 0])


def test_the_mlp_does_not_extrapolate_from_a_value_that_never_varied():
    mlp = set_up(MLP(steps=5), InteractionData.from_frames(log_of(EVENTS), split="none").dataset.graph)
    features = torch.randn(20, 5, 3) * torch.tensor([1, 1, 0])
    predict = mlp.predictor(mlp.fit(Shortlists(features, torch.eye(20, 5), torch.zeros(20, 5, dtype=torch.bool))))
    assert_close(predict(features + torch.tensor([0, 0, 1])), predict(features))


def test_a_reranker_learns_what_no_model_knows_and_validates_out_of_fold():
    dataset = InteractionData.from_frames(returning(1), repeats=True, validation_days=0.5, test_days=0).dataset
    noise, validation = torch.rand(400, 30), Validation.of(dataset, Accuracy(), Fallback())
    at_random, mlp = QueryRanker(dataset.graph, lambda query: noise[query.users]), set_up(MLP(), dataset.graph)
    signals = set_up(signals_for(mlp, None), dataset.graph)
    gain = mlp.learn_to_rerank(at_random, signals, validation)["reranker/gain"]["ndcg@100"]

    def hits():
        return mlp.over(at_random, signals).answer(validation.query).argmax(1) == dataset.edges["validation"][1]

    assert gain > 0.5 and hits().all()
    for name in ("linear", "output"):
        mlp.chosen["folds"][1][name] *= -1
    assert torch.equal(hits(), validation.users % 4 != 1)


@pytest.mark.parametrize(
    ("flags", "owner"),
    [
        ("--model.encoder Popular --model.reranker MLP", lambda model: model),
        ("--model.encoder Popular --model.reranker LightGBM", lambda model: model),
        (
            "--model.encoder Blend --model.encoder.main Trending "
            "--model.encoder.others '[{class_path: Blend, init_args: {main: Popular, reranker: MLP}}]'",
            lambda model: model.encoder.others[0],
        ),
    ],
    ids=["alone", "trees", "inside another blend"],
)
def test_a_reranker_serves_and_a_refit_keeps_it(lightrec, flags, owner):
    """Popularity knows nothing of a user, so only the second stage can put the user's latest item first."""
    (events := returning(2)).write_csv("log.csv")
    results = lightrec.fit(f"{AGAIN} {flags} --refit true")
    assert results["test"]["recall@1"] > 0.95 and results["baselines"]["popular"]["test"]["recall@1"] < 0.1
    assert load("run").evaluate() == pytest.approx(results["test"])
    best, refit = (owner(Recommender.load_from_checkpoint(f"run/{name}.ckpt")) for name in ("best", "refit"))
    assert str(best.reranker.chosen) == str(refit.reranker.chosen) != "{}"
    assert lightrec("recommend run --user 7 -k 1").rows[0]["item"] == str(events.filter(user=7)["item"][-1])


def test_the_manuals_signal_changes_the_defaults_lists_by_a_flag_and_loads_in_a_new_process(lightrec, monkeypatch):
    """Each user keeps to a narrow band of prices, in a catalogue too large for co-occurrence to find it."""
    random = np.random.default_rng(0)
    prices = pl.DataFrame({"item": random.permutation(150), "price": np.geomspace(1, 1000, 150)})
    prices.write_csv("prices.csv")
    places = random.integers(140, size=(260, 1)) + random.random((260, 10)).argsort(1)[:, :4]
    events = ((user, prices["item"][int(place)], day) for user, of in enumerate(places) for day, place in enumerate(of))
    log_of(events).write_csv("log.csv")
    guide = (ROOT / "docs/plugins.md").read_text(encoding="utf-8")
    Path("my_signal.py").write_text(re.search(r"# my_signal.py\n(.*?)```", guide, re.DOTALL)[1])
    monkeypatch.syspath_prepend(Path.cwd())

    flags = "--data.path log.csv --data.split leave_one_out --trainer.max_epochs 2"
    plain, priced = lightrec.fit(flags, out="plain"), lightrec.fit(f"{flags} --model.signals+=my_signal.PriceGap")
    assert priced["test"]["recall@10"] > 1.1 * plain["test"]["recall@10"]
    Path("prices.csv").unlink()
    command = [sys.executable, "-m", "lightrec", "recommend", "run"]
    lists = subprocess.run(command, env=os.environ | {"PYTHONPATH": "."}, capture_output=True, text=True, check=True)
    assert lists.stdout == lightrec("recommend run").out != lightrec("recommend plain").out


class Flat(Signal):
    def forward(self, query, candidates):
        return candidates.float()


class DividesByZero(Signal):
    def forward(self, query, candidates):
        return candidates[:, :, None] / 0


@pytest.mark.parametrize(("signal", "message"), [(Flat, r"must return \(m, n, s\)"), (DividesByZero, "not finite")])
def test_a_broken_signal_is_named(signal, message):
    graph = InteractionData.from_frames(log_of(EVENTS), split="none").dataset.graph
    with pytest.raises(LightrecError, match=f"{signal.__name__} .*{message}"):
        shortlist(popularity(graph), [signal()], Query.of_graph(graph))


def test_a_signal_that_nothing_would_read_is_refused():
    with pytest.raises(LightrecError, match=r"Flat. Add --model.reranker MLP"):
        Recommender(Popular(), signals=[Flat()])


def test_a_reranker_leaves_a_lone_models_new_items_in_their_places():
    graph = small_dataset().graph
    scores, query = torch.rand(graph.num_users, graph.num_items), Query.of_graph(graph)[torch.arange(3)]
    reranker, lone = set_up(MLP(), graph), QueryRanker(graph, lambda query: scores[query.users])
    reranker.chosen, reranker.predictor = {"folds": [{}]}, lambda state: lambda features: -features[:, :, 0]
    upside_down, first_stage = reranker.over(lone, []).answer(query), EnsembleRanker([lone], [1.0]).answer(query)
    assert graph.new_items[16] and torch.equal(upside_down[:, 16], first_stage[:, 16])
    assert not torch.equal(upside_down, first_stage)
