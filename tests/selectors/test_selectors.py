"""Curricula over the positives."""

import polars as pl
import pytest
import torch

from helpers import given_split, request, set_up
from lightrec import InteractionData
from lightrec.pacings import Linear
from lightrec.selectors import ByAge, ByDegree, ByLoss, ByTeacher

EDGES = "ax bx cx ay by az"  # x has three users, y two and z one


def kept(selector, graph, step=0, item_vectors=None):
    """Of a batch of a's three edges, the items that are trained on."""
    item_vectors = torch.zeros(3, 1) if item_vectors is None else item_vectors
    asked = request([0, 0, 0], [2, 0, 1], torch.ones(graph.num_users, 1), item_vectors, step=step)
    left = set_up(selector, graph)(asked)
    assert left.item_shares[left.positives].sum() == pytest.approx(1)
    return "".join(graph.items.at(left.positives))


@pytest.mark.parametrize("kind", [ByDegree, ByTeacher])
def test_the_share_grows_from_the_easiest_or_the_hardest(kind):
    graph = given_split(EDGES).dataset.graph
    for order, expected in {"easy_first": ["x", "xy", "zxy"], "hard_first": ["z", "zy", "zxy"]}.items():
        selector = kind(pacing=Linear(epochs=2), start=0.2, order=order)
        assert [kept(selector, graph, step) for step in (0, 10, 20)] == expected


def test_age_is_that_of_a_pairs_latest_event():
    log = pl.DataFrame({"user": "a", "item": list("yxzy"), "time": [1, 2, 3, 4]})
    assert kept(ByAge(start=0.6), InteractionData.from_frames(log, split="none").dataset.graph) == "zy"


def test_the_loss_is_the_current_models():
    graph = given_split(EDGES).dataset.graph
    assert kept(ByLoss(), graph, item_vectors=torch.tensor([[0.0], [2], [1]])) == "y"


def test_the_random_control_keeps_one_order_that_is_not_the_difficultys():
    graph = given_split([("a", f"i{item}") for item in range(200)]).dataset.graph
    selector = set_up(ByDegree(start=0.5, order="random"), graph)
    first, second = (
        set(selector(request([0] * 200, items, torch.ones(1, 1), torch.ones(200, 1))).positives.tolist())
        for items in (torch.arange(200), torch.randperm(200))
    )
    assert first == second and len(first) == 100 and 30 < sum(item < 100 for item in first) < 70


def test_a_fit_logs_the_share_and_waits_for_the_pacing(lightrec, log):
    selector = "--model.selector ByAge --model.selector.start 0.5 --model.selector.pacing.epochs 4"
    lightrec.fit(f"--config mf --data.path log.csv {selector} --model.lr 1e-9 --stopping.patience 1")
    assert pl.read_csv("run/metrics.csv")["selector/share"].to_list() == [0.625, 0.75, 0.875, 1]
    assert "whole sequences" in lightrec.refusal(f"fit --config sasrec --data.path log.csv {selector}")
    log.write_text("user,item\na,x\nb,y\n")
    assert "needs times" in lightrec.refusal(f"fit --config mf --data.path log.csv {selector}")
