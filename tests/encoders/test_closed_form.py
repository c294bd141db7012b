"""Each model against a dense version of its formulas, in float64."""

import logging
import math
import subprocess
import sys
from types import SimpleNamespace

import psutil
import pytest
import torch
from torch.testing import assert_close

from helpers import given_split, set_up
from lightrec import load
from lightrec.encoders import EASE, GFCF, ChebyCF, ItemKNN, RP3beta, UserKNN
from lightrec.ops import similarity as products


@pytest.fixture
def graph():
    """Wide, with uneven degrees, and a user and an item without edges."""
    pairs = (torch.rand(30, 41) < torch.rand(30, 1) * torch.rand(41) + 0.1).nonzero().tolist()
    return given_split(pairs, test=[(99, 0), (0, 99)]).dataset.graph


def dense(graph):
    return graph.matrix.dense().double()


def power(degrees, exponent):
    return torch.where(degrees > 0, degrees**exponent, 0).diag()


def normalized(r):
    return power(r.sum(1), -0.5) @ r @ power(r.sum(0), -0.5)


def top_of_rows(matrix, k):
    """Rounded, so that equal values tie, and ties go to the lower column."""
    best = matrix.round(decimals=9).argsort(dim=1, descending=True, stable=True)[:, :k]
    return torch.zeros_like(matrix).scatter(1, best, matrix.gather(1, best))


def assert_scores(encoder, graph, expected):
    actual = set_up(encoder, graph).ranker().scores(torch.arange(graph.num_users), graph.matrix)
    assert_close(actual.double(), expected, atol=2e-5, rtol=1e-4)


@pytest.mark.parametrize("alpha", [0.7, 0])
def test_gfcf(graph, alpha):
    r = dense(graph)
    rn, v = normalized(r), torch.linalg.svd(normalized(r)).Vh[:5].T
    low_pass = power(r.sum(0), -0.5) @ v @ v.T @ power(r.sum(0), 0.5)
    assert_scores(GFCF(rank=5, alpha=alpha), graph, r @ (rn.T @ rn + alpha * low_pass))


def test_chebycf_has_the_coefficients_of_the_authors_code():
    expected = [0.5, -0.492679, 0, -0.032332, 0, 0.021115, 0, -0.001107, 0]
    assert ChebyCF(order=8, phi=1.5).coefficients() == pytest.approx(expected, abs=1e-6)


@pytest.mark.parametrize("order", [1, 5, 8])
def test_chebycf(graph, order):
    r, encoder = dense(graph), ChebyCF(order=order, rank=5, alpha=0.2, beta=0.4)
    rn, v = normalized(r), torch.linalg.svd(normalized(r)).Vh[:5].T
    x, basis = torch.linalg.eigh(torch.eye(graph.num_items) - 2 * rn.T @ rn)
    response = sum(c * torch.cos(k * x.clamp(-1, 1).acos()) for k, c in enumerate(encoder.coefficients()))
    both = basis @ response.diag() @ basis.T + 0.2 * v @ v.T
    assert_scores(encoder, graph, r @ power(r.sum(0), -0.4) @ both @ power(r.sum(0), 0.4))


def test_a_rank_above_the_matrixs_own_is_lowered_with_a_note(caplog):
    graph = given_split("ax ay bx by cz dz dw").dataset.graph
    with caplog.at_level(logging.INFO, "lightrec"):
        assert set_up(GFCF(rank=256), graph).solution["vectors"].shape == (4, 3)
    assert "lowered from 256 to 3" in caplog.text


@pytest.mark.parametrize("similarity", ["dot", "cosine"])
@pytest.mark.parametrize("neighbours", [4, 1000])
def test_knn(graph, similarity, neighbours):
    def weights(rows):
        scale = power(rows.sum(1), -0.5 if similarity == "cosine" else 0)
        return top_of_rows(scale @ rows @ rows.T @ scale, neighbours).T

    r = dense(graph)
    assert_scores(ItemKNN(neighbours, similarity), graph, r @ weights(r.T))
    assert_scores(UserKNN(neighbours, similarity), graph, weights(r) @ r)


@pytest.mark.parametrize("normalize", [True, False])
def test_rp3beta(graph, normalize):
    r = dense(graph)
    walks = power(r.sum(0), -0.6) @ r.T @ power(r.sum(1), -0.6) @ r @ power(r.sum(0), -0.3)
    weights = top_of_rows(walks.fill_diagonal_(0), 6)
    weights = power(weights.sum(1), -1) @ weights if normalize else weights
    assert_scores(RP3beta(6, 0.6, 0.3, normalize), graph, r @ top_of_rows(weights.T, 6).T)


def test_ease_is_a_ridge_regression_of_each_item_on_the_others(graph):
    r, columns = dense(graph), []
    for item in range(graph.num_items):
        others = r.index_fill(1, torch.tensor(item), 0)
        weights = torch.linalg.solve(others.T @ others + 3 * torch.eye(graph.num_items), others.T @ r[:, item])
        columns.append(others @ weights)
    assert_scores(EASE(ridge=3), graph, torch.stack(columns, dim=1))


def test_ease_says_beforehand_when_memory_will_not_do(lightrec, log, monkeypatch):
    monkeypatch.setattr(psutil, "virtual_memory", lambda: SimpleNamespace(available=10**8))
    assert "EASE, for 36 items, needs 0.5 GB, but 0.1 GB is free" in lightrec.refusal(
        "fit --config ease --data.path log.csv"
    )


@pytest.mark.parametrize("model", [GFCF, ChebyCF, ItemKNN, UserKNN, RP3beta, EASE])
def test_a_saved_run_serves_without_solving_again(lightrec, log, model, monkeypatch):
    results = lightrec.fit(f"--config {model.__name__.lower()} --data.path log.csv --model.k [2,20]")
    monkeypatch.setattr(model, "solve", lambda self: pytest.fail("solved again"))
    assert load("run").evaluate() == pytest.approx(results["test"])
    rows = lightrec("recommend run -k 3 --user u1").rows
    assert len(rows) == 3 and all(math.isfinite(float(row["score"])) for row in rows)


@pytest.mark.skipif(sys.platform != "linux", reason="reads the peak memory as Linux gives it")
def test_ease_holds_one_matrix():
    script = """
import psutil, torch
from lightrec.data import Graph
from lightrec.data import Ids
from lightrec.encoders import EASE
ids, ease = Ids(map(str, range(6000))), EASE()
ease.setup(Graph(torch.stack([torch.arange(6000) // 3, torch.arange(6000)]), ids, ids))
before = psutil.Process().memory_info().rss
ease.solve()
peak = int(open("/proc/self/status").read().partition("VmHWM:")[2].split()[0]) * 1024
print((peak - before) / (4 * 6000**2))
"""
    assert 0.9 < float(subprocess.check_output([sys.executable, "-c", script])) < 1.8


def test_scores_do_not_depend_on_how_many_users_fit_in_memory(graph, monkeypatch):
    def scores():
        return set_up(ChebyCF(rank=3), graph).ranker().scores(torch.arange(graph.num_users), graph.matrix)

    whole = scores()
    monkeypatch.setattr(products, "_ENTRIES_IN_BETWEEN", 3 * graph.num_users)
    assert_close(scores(), whole)


def test_rp3beta_takes_whole_numbers(graph):
    solutions = [set_up(RP3beta(6, alpha, beta), graph).solution for alpha, beta in ((1, 0), (1.0, 0.0))]
    assert_close(*solutions)
