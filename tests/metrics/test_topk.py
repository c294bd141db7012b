import math
from statistics import mean

import pytest
import torch
from torch_geometric import metrics as pyg

from helpers import given_split
from lightrec.metrics import CoverageAtK, HitRateAtK, MRRAtK, NDCGAtK, PrecisionAtK, RecallAtK
from lightrec.metrics.evaluation import evaluate
from lightrec.ranking.rankers import DotRanker


def gain(ranks):
    return sum(1 / math.log2(rank + 1) for rank in ranks)


LOOPS = {
    RecallAtK: lambda ranks, wanted, k: len(ranks) / wanted,
    NDCGAtK: lambda ranks, wanted, k: gain(ranks) / gain(range(1, min(k, wanted) + 1)),
    PrecisionAtK: lambda ranks, wanted, k: len(ranks) / k,
    HitRateAtK: lambda ranks, wanted, k: bool(ranks),
    MRRAtK: lambda ranks, wanted, k: 1 / ranks[0] if ranks else 0,
}
PYG = {
    RecallAtK: pyg.LinkPredRecall,
    NDCGAtK: pyg.LinkPredNDCG,
    PrecisionAtK: pyg.LinkPredPrecision,
    HitRateAtK: pyg.LinkPredHitRatio,
    MRRAtK: pyg.LinkPredMRR,
}


@pytest.fixture
def lists():
    return torch.rand(40, 30).argsort()[:, :10]


@pytest.fixture
def wanted():
    return torch.rand(40, 30) < torch.linspace(0, 0.5, 40)[:, None]


def held_out(*users):
    return torch.tensor([(row, item) for row, items in enumerate(users) for item in items]).reshape(-1, 2).T.long()


@pytest.mark.parametrize("kind", LOOPS)
@pytest.mark.parametrize("batch", [1, 7, 40])
def test_a_metric_agrees_with_plain_loops_however_it_is_batched(kind, batch, lists, wanted):
    lists[5:15, 4:] = -1
    metric = kind([1, 3, 10, 12])
    for some_lists, some_wanted in zip(lists.split(batch), wanted.split(batch), strict=True):
        metric.update(some_lists, some_wanted.nonzero().T)
    for k in metric.ks:
        per_user = [
            LOOPS[kind]([rank for rank, item in enumerate(top[:k], 1) if item >= 0 and row[item]], sum(row), k)
            for top, row in zip(lists.tolist(), wanted.tolist(), strict=True)
            if any(row)
        ]
        assert metric.compute()[f"{kind.label}@{k}"].item() == pytest.approx(mean(per_user))


@pytest.mark.parametrize("kind", PYG)
def test_a_metric_agrees_with_pyg(kind, lists, wanted):
    reference = PYG[kind](5)
    reference.update(lists[:, :5], wanted.nonzero().T)
    assert kind(5)(lists, wanted.nonzero().T).item() == pytest.approx(reference.compute().item())


def test_coverage(lists, wanted):
    metric, reference = CoverageAtK(300, [2, 10]), pyg.LinkPredCoverage(2, num_dst_nodes=300)
    reference.update(lists[:, :2], wanted.nonzero().T)
    lists[:, 5:] = -1
    for some in lists.split(7):
        metric.update(some)
    assert metric.compute()["coverage@2"].item() == pytest.approx(reference.compute().item())
    assert metric.compute()["coverage@10"].item() == pytest.approx(len(lists[:, :5].unique()) / 300)


def test_recall_has_the_right_denominator_and_users():
    lists = torch.tensor([[0, 1], [4, 5], [0, 1], [-1, -1]])
    assert RecallAtK(2)(lists, held_out([0, 1, 2, 3], [4], [], [0, 1])) == 0.5


@pytest.mark.parametrize(
    ("top", "items", "expected"),
    [([0, 8, 1], [0, 1, 2, 3], 0.703918), ([0, 8, 9], [0, 1], 0.613147), ([0, 1], [0, 1, 2, 3, 4], 1)],
)
def test_ndcg_takes_its_ideal_from_the_held_out_items(top, items, expected):
    assert NDCGAtK(len(top))(torch.tensor([top]), held_out(items)).item() == pytest.approx(expected, abs=1e-6)


def recall(data, scores, part, k):
    ranker = DotRanker(torch.ones(len(data.dataset.users), 1), torch.tensor(scores)[:, None])
    return evaluate(ranker, data.dataset, part, [k])[f"recall@{k}"]


@pytest.mark.parametrize("scores", [[-3.0, -1, -2, 9], [-1.0, 0, -2, 9]])
def test_only_the_order_of_unseen_items_matters(scores):
    assert recall(given_split("a3 b0 b2", test="a1"), scores, "test", 1) == 1


@pytest.mark.parametrize(("item", "expected"), [(4, 0), (2, 1)])
def test_ties_do_not_flatter(item, expected):
    assert recall(given_split("a0 b1 b2 b3 b4", test=f"a{item}"), [0.5] * 5, "test", 2) == expected


def test_validation_items_are_hidden_at_test_time_but_not_the_other_way():
    data = given_split("a0", validation="a1", test="a2")
    assert recall(data, [3.0, 2, 1], "test", 1) == 1
    assert recall(data, [3.0, 1, 2], "validation", 1) == 0


def test_a_user_without_training_edges_gets_popular_items_and_stays_in_the_mean():
    # b finds y and c, by popularity, x. a's list is [z], of which only z is wanted.
    assert recall(given_split("ax ay bx", test="by cx az"), [0.0, 2, 1], "test", 1) == 1
    assert recall(given_split("ax ay bx", test="by cy az"), [0.0, 2, 1], "test", 1) == pytest.approx(2 / 3)
