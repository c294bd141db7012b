"""Each model against a dense version of its formulas, in float64."""

import logging
import math
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import psutil
import pytest
import torch
from torch.testing import assert_close

from helpers import given_split, set_up
from lightrec import load
from lightrec.encoders import EASE, GFCF, ChebyCF, ItemKNN, RP3beta, UserKNN
from lightrec.models import ease, spectral
from lightrec.ops import ridge
from lightrec.ops import similarity as products
from lightrec.training import plan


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


def regressions(r):
    """Of each item on the others, a column of weights for each."""
    inputs = (r.index_fill(1, torch.tensor(item), 0) for item in range(r.shape[1]))
    ridge = 3 * torch.eye(r.shape[1])
    return torch.stack([torch.linalg.solve(x.T @ x + ridge, x.T @ y) for x, y in zip(inputs, r.T, strict=True)], dim=1)


@pytest.mark.parametrize(("users", "stored"), [(30, "weights"), (12, "kernel")])
def test_ease_is_a_ridge_regression_of_each_item_on_the_others(users, stored):
    graph, ease = given_split((torch.rand(users, 41) < 0.3).nonzero().tolist()).dataset.graph, EASE(ridge=3)
    assert_scores(ease, graph, dense(graph) @ regressions(dense(graph)))
    assert len(ease.solution[stored]) == {"weights": graph.num_items, "kernel": users}[stored]


def test_pruned_ease_keeps_each_items_largest_weights(graph):
    weights = regressions(dense(graph))
    largest = weights.where(top_of_rows(weights.T.abs(), 5).T > 0, 0)
    assert_scores(EASE(ridge=3, neighbours=5), graph, dense(graph) @ largest)


def test_blocks_of_items_that_share_no_user_lose_nothing(monkeypatch):
    """Any block then has all that bears on it within its context."""
    monkeypatch.setattr(ridge, "_context_size", lambda columns: 24)
    edges = torch.block_diag(*(torch.rand(12, 20, 4) < 0.6)).nonzero()
    graph = given_split(edges.tolist()).dataset.graph
    assert_scores(EASE(ridge=3, neighbours=10), graph, dense(graph) @ regressions(dense(graph)))


def test_folded_chebycf_is_exact_along_its_vectors_and_linear_elsewhere(graph):
    r, encoder = dense(graph), ChebyCF(rank=5, alpha=0.2, beta=0.4, neighbours=8)
    _, values, right = torch.linalg.svd(normalized(r))
    v, squares = right[:5].T, torch.cat([values[:5] ** 2, values.new_zeros(1)])
    response = sum(c * torch.cos(k * (1 - 2 * squares).clamp(-1).acos()) for k, c in enumerate(encoder.coefficients()))
    linear = top_of_rows(normalized(r).T @ normalized(r), 8) * (response[4] - response[5]) / squares[4]
    both = linear + v @ (response[:5] + 0.2 - (v.T @ linear @ v).diagonal()).diag() @ v.T
    assert_scores(encoder, graph, r @ power(r.sum(0), -0.4) @ both @ power(r.sum(0), 0.4))


def test_the_default_prunes_a_large_logs_parts_and_trains_a_softmax(lightrec, log, monkeypatch):
    for module, limit in {plan: "_LARGE", ease: "_MOST_EXACT", spectral: "_MOST_EXACT_OPERATIONS"}.items():
        monkeypatch.setattr(module, limit, 10)
    log.write_text("".join(line.rpartition(",")[0] + "\n" for line in log.read_text().splitlines()))
    results = lightrec.fit("--data.path log.csv --data.batch_size 64 --refit true")
    assert list(results["choice"]) == ["LightGCN", "ChebyCF", "EASE", "Popular"]
    assert results["epochs"]["trained"] == 2
    assert min(results["choice"][part]["recall@20"] for part in ("ChebyCF", "EASE")) > 0.9
    assert "InBatch" in Path("run/config.yaml").read_text()
    assert load("run").evaluate() == pytest.approx(results["test"])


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
