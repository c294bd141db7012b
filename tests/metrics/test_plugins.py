import math
from pathlib import Path

import polars as pl
import pytest
import torch

from helpers import given_split
from lightrec import RankedLists, Recommender, compare, load
from lightrec.metrics import MAP, Gini, Novelty, TailShare

LISTS = RankedLists(
    users=torch.tensor([0, 1]),
    items=torch.tensor([[0, 2, 4], [0, 1, -1]]),
    hits=torch.tensor([[True, False, True], [False, True, False]]),
    held_out_counts=torch.tensor([5, 1]),
)


def measured(metric, k=3):
    """Of four training users, the items are had by 4, 2, 2, 1 and 0."""
    metric.setup(given_split("av bv cv dv aw bw ax cx ay", test="ez").dataset.graph)
    return metric(LISTS.top(k)).tolist()


def test_values_by_hand():
    assert measured(MAP()) == pytest.approx([(1 + 2 / 3) / 3, 1 / 2])
    assert measured(MAP(), k=1) == [1, 0]
    assert measured(Novelty()) == pytest.approx([(0 + 1 + 2) / 3, (0 + 1) / 2])
    assert measured(TailShare()) == measured(TailShare(head=0.4)) == pytest.approx([2 / 3, 1 / 2])
    assert measured(TailShare(head=0.6)) == pytest.approx([1 / 3, 0])
    counts = [2, 1, 1, 0, 1]
    assert measured(Gini()) == pytest.approx(sum(abs(a - b) for a in counts for b in counts) / (2 * 5 * sum(counts)))


def test_extra_metrics_reach_all_that_a_fit_gives(lightrec, log):
    fit = "--config lightgcn --data.path log.csv --model.k [3] --trainer.max_epochs 4 --stopping.monitor gini@3"
    assert "model.extra_metrics" in lightrec.refusal(f"fit {fit}")
    assert "Two metrics" in lightrec.refusal(f"fit {fit} --model.extra_metrics [Gini,Gini]")
    tail = "--model.extra_metrics+=TailShare --model.extra_metrics.head 0.5"
    results = lightrec.fit(f"{fit} --model.extra_metrics [MAP,Gini] {tail} --report true --refit true")
    gini = pl.read_csv("run/metrics.csv")["validation/gini@3"]
    assert gini.arg_max() != gini.arg_min() == results["epochs"]["best"] - 1
    assert results["test"]["map@3"] == pytest.approx(results["test"]["mrr@3"])  # each user has one test item
    assert load("run").evaluate() == pytest.approx(results["test"]) and "gini@3" in lightrec("test run").out
    assert f"{results['baselines']['popular']['test']['tail_share@3']:.4f}" in Path("run/report.html").read_text()
    assert Recommender.load_from_checkpoint("run").extra_metrics[2].head == 0.5

    popular = lightrec.fit("--config popular --data.path log.csv", out="popular")
    table = compare(["popular", "run"], ["tail_share@3", "gini@3", "novelty@5"])
    wanted = [
        of["test"][name] for name in ("tail_share@3", "gini@3") for of in (results["baselines"]["popular"], results)
    ]
    assert table["value"][:4].to_list() == pytest.approx(wanted) and "gini@10" not in popular["test"]
    assert table["p"].is_null().to_list() == [True, False, True, True, True, False]
    assert 0 < table["value"][4] < math.log2(30)
    assert lightrec("compare popular run --metric gini@3").out.rstrip().endswith("not tested")


def test_a_search_minimises_a_metric_in_which_lower_is_better(lightrec, log):
    Path("space.yaml").write_text("model.lr: {low: 0.001, high: 1, log: true}")
    fit = "--config mf --data.path log.csv --model.k [3] --model.extra_metrics [Gini] --stopping.monitor gini@3"
    fit += " --trainer.max_epochs 2"
    told = lightrec(f"tune {fit} --space space.yaml --trials 2 --out search").out
    scores = pl.read_csv("search/trials.csv")["score"]
    assert 0 < scores.min() < scores.max() and f"gini@3 of {scores.min():.4f}" in told
