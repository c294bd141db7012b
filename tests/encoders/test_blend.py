import json
from pathlib import Path

import pytest
import torch
from torch.testing import assert_close

from helpers import given_split, recommender, set_up, sparse, trainer
from lightrec import InteractionData, LightrecError, Query, Recommender, Validation, load
from lightrec.encoders import EASE, MF, Blend, Popular
from lightrec.ops.topk import top_k
from lightrec.ranking.accuracy import Accuracy
from lightrec.ranking.candidates import Candidates
from lightrec.ranking.ensemble import EnsembleRanker
from lightrec.ranking.fallback import Fallback
from lightrec.ranking.lists import scores_of
from lightrec.ranking.rankers import HistoryRanker, QueryRanker
from lightrec.rerankers import MLP
from lightrec.signals import ItemTrend, signals_for

BRIEFLY = "--data.name demo --model.encoder.main.dim 16 --trainer.max_epochs 2"


def fixed(scores):
    return HistoryRanker(lambda history: torch.tensor(scores).float())


def test_each_rankers_unseen_items_fall_to_0_from_a_mean_of_1():
    blend = EnsembleRanker([fixed([[99, 1, 2, 6]]), fixed([[0, -10, -40, -40]])], [0.25, 0.75])
    scores = blend.scores(torch.tensor([0]), sparse(torch.tensor([[1.0, 0, 0, 0]])))
    assert_close(scores, 0.25 * torch.tensor([[49, 0, 0.5, 2.5]]) + 0.75 * torch.tensor([[4, 3, 0, 0]]))


def test_ties_and_a_user_with_every_item_give_finite_scores():
    blend = EnsembleRanker([fixed([[3, 3], [1, 2]])] * 2, [0.5, 0.5])
    assert blend.scores(torch.arange(2), sparse(torch.tensor([[0.0, 0], [1, 1]]))).isfinite().all()


@pytest.mark.parametrize("allowed_share", [1, 0.5, 0.02])
@pytest.mark.parametrize("kind", ["ensemble", "reranked"])
def test_the_top_found_from_the_leaders_is_that_of_whole_rows(kind, allowed_share):
    dataset = InteractionData(name="demo").dataset
    graph, validation = dataset.graph, Validation.of(dataset, Accuracy(), Fallback())
    noise = torch.randn(graph.num_users, graph.num_items)
    at_random = QueryRanker(graph, lambda query: noise[query.users])
    ranker = EnsembleRanker([set_up(EASE(), graph).ranker(), at_random], [0.6, 0.4])
    if kind == "reranked":
        signals = set_up(signals_for(mlp := set_up(MLP(), graph), [ItemTrend()]), graph)
        mlp.learn_to_rerank(ranker, signals, validation.sample(100))
        ranker = mlp.over(ranker, signals)
    query = Query.of_graph(graph)[torch.arange(40)].constrained(allowed=torch.rand(graph.num_items) < allowed_share)
    assert_close(ranker.best(query, 20), top_k(query.constraints.mask_(scores_of(ranker, query)), 20))


def test_two_rankers_that_are_right_only_together_share_the_weight_and_a_wrong_one_gets_none():
    dataset = given_split("as", validation="av", test="ax ay").dataset  # the items are s, v, x and y
    rankers = [fixed([[0, 3, 4, 0]]), fixed([[0, 0, 4, 4]]), fixed([[0, 3, 0, 4]])]
    candidates = Candidates.of(rankers, Validation.of(dataset, at_1 := Accuracy("recall", 1), Fallback()))
    assert [candidates.accuracy(alone, at_1) for alone in torch.eye(3)] == [0, 0, 0]
    weights = candidates.best_weights()
    assert weights[1] == 0 and weights.sum() == pytest.approx(1) and candidates.accuracy(weights, at_1) == 1


def test_the_default_says_what_it_chose_and_its_refit_keeps_that(lightrec, monkeypatch):
    printed = lightrec(f"fit {BRIEFLY} --refit true --out run").out
    results = json.loads(Path("run/results.json").read_text())
    choice = results["choice"]
    weights = [row["weight"] for row in choice.values()]
    assert list(choice) == ["LightGCN", "ChebyCF", "EASE", "Popular", "Trending", "RecencyRidge", "SequentialRidge"]
    assert sum(map(bool, weights)) > 1
    assert choice["Popular"]["recall@20"] == pytest.approx(results["baselines"]["popular"]["validation"]["recall@20"])
    assert results["validation"]["recall@20"] > 0.99 * max(row["recall@20"] for row in choice.values())
    for text in (printed, Path("run/report.html").read_text()):
        assert f"{choice['EASE']['recall@20']:.4f}" in text
    for name in ("best", "refit"):
        assert Recommender.load_from_checkpoint(f"run/{name}.ckpt").encoder.weights == weights
    assert Path("run/last.ckpt").stat().st_size < 4 * 800**2  # no epoch saves EASE's matrix

    monkeypatch.setattr(EASE, "solve", lambda self: pytest.fail("solved again"))
    assert load("run").evaluate() == pytest.approx(results["test"])
    Path("new.csv").write_text("user,item\nnew,Jazz: Amber Harbour\nnew,Jazz: Quiet Garden\nnew,Jazz: Wild River\n")
    assert lightrec("recommend run --history new.csv -k 1").rows[0]["item"].startswith("Jazz")
    assert len(lightrec("similar run --item 'Jazz: Amber Harbour'").rows) == 10
    assert "lists.parquet" in lightrec("export run --output exported").out


def test_the_budget_leaves_out_what_is_too_dear(lightrec, log):
    outcome = lightrec("fit --data.path log.csv --trainer.max_epochs 1 --model.encoder.budget 1e5 --report false")
    assert "ChebyCF is left out" in outcome.err and "Weighing LightGCN, EASE, Popular" in outcome.err


@pytest.mark.parametrize(("weights", "expected"), [(None, [0, 1]), ([1, 2], [1, 2])])
def test_a_plain_trainer_has_the_weights_chosen_unless_they_are_given(weights, expected):
    model = Recommender(Blend(Popular(), [EASE()], weights))
    trainer().fit(model, InteractionData(name="demo"))
    assert model.encoder.weights == expected


def test_without_validation_edges_the_default_says_that_it_does_not_blend(lightrec, log):
    command = "fit --data.path log.csv --data.validation_share 0 --trainer.max_epochs 1 --report false"
    assert "the first ranks alone" in lightrec(command).err


def test_what_cannot_be_blended_is_refused():
    with pytest.raises(LightrecError, match="class_path: Member"):
        recommender(Blend(others=[MF()])).bind(given_split("ax by").dataset)
    with pytest.raises(LightrecError, match="weights must be 2 numbers, for LightGCN, Popular"):
        Blend(others=[Popular()], weights=[1])


class Calibrated(MF):
    """Useless until validation edges have told it to count co-occurrences."""

    def ranker(self):
        matrix = self.graph.matrix.dense()
        return HistoryRanker(lambda history: self.chosen.get("gain", 0) * history.dense() @ matrix.T @ matrix)

    def calibrate(self, validation):
        self.chosen = {"gain": float(len(validation.users))}
        return {"found": self.chosen}


@pytest.mark.parametrize(("weights", "weighed"), [("null", {"Calibrated": True, "Popular": False}), ("[1,0.01]", {})])
def test_the_main_part_is_calibrated_before_it_is_weighed_and_a_refit_keeps_that(lightrec, log, weights, weighed):
    blend = f"--model.encoder.main {__name__}.Calibrated --model.encoder.others [Popular] --model.reranker null"
    flags = f"{blend} --model.encoder.weights {weights} --trainer.max_epochs 1 --refit true"
    printed = lightrec(f"fit --data.path log.csv {flags} --out run").out
    results = json.loads(Path("run/results.json").read_text())
    assert results["choice_of_parts"] == {"Calibrated/found": {"gain": 30}}
    assert {name: row["recall@20"] == 1 for name, row in results.get("choice", {}).items()} == weighed
    assert results["validation"]["recall@20"] == 1 > results["baselines"]["popular"]["validation"]["recall@20"]
    assert all(
        "Calibrated/found: gain 30" in text for text in (printed, Path("run/report.html").read_text(encoding="utf-8"))
    )
    for name in ("best", "refit"):
        assert Recommender.load_from_checkpoint(f"run/{name}.ckpt").encoder.main.chosen == {"gain": 30}


def test_a_plugin_that_expects_adopt_to_be_called_is_told_what_to_do(log):
    class Adopts(Popular):
        def adopt(self, choice): ...

    with pytest.raises(LightrecError, match=r"keep its choice in self\.chosen"):
        trainer().fit(Recommender(Adopts()), InteractionData(log))


def test_a_member_without_weight_is_left_out_of_the_state_and_is_itself_untouched():
    ease = EASE()
    model = recommender(Blend(MF(2), [ease]))
    model.bind(given_split("ax ay by").dataset)
    ease.ranker()
    before = dict(vars(ease))
    model.encoder.chosen = {"weights": [0.5, 0.5]}
    assert model.state_dict()["encoder.others.0._extra_state"]["weights"].shape == (2, 2)
    model.encoder.chosen = {"weights": [1, 0]}
    assert model.state_dict()["encoder.others.0._extra_state"] is None and ease.state_dict()["_extra_state"]
    assert all(value is before[name] for name, value in vars(ease).items())


def test_a_refit_neither_trains_nor_stores_a_trained_part_without_weight(lightrec, log, monkeypatch):
    blend = "log.csv --model.encoder.others [EASE] --model.encoder.weights [0,1] --trainer.max_epochs 1"
    blend += " --model.lr_schedule cosine"
    lightrec.fit(f"{blend} --model.encoder.main.dim 5")  # which a fit that starts from it takes over
    with monkeypatch.context() as patch:
        patch.setattr(Recommender, "training_step", lambda *_: pytest.fail("trained again"))
        lightrec("fit --resume run --refit true")
    best, refit = (torch.load(f"run/{name}.ckpt")["state_dict"] for name in ("best", "refit"))
    assert best.keys() - refit.keys() == {"encoder.main.table"}
    with pytest.raises(LightrecError, match=r"Use best\.ckpt"):
        Recommender.load_from_checkpoint("run/refit.ckpt").calibrate()
    Path("more.csv").write_text("user,item,time\nnew,i0,1700000100\n")
    lightrec("update run more.csv --out updated")
    assert int(lightrec("recommend updated --user new -k 1").rows[0]["item"][1:]) < 12
    assert "earlier run's weights" in lightrec(f"fit {blend} --init-from run --report false --out again").err
