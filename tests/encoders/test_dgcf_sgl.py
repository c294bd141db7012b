"""Values and gradients against dense versions of the formulas."""

import pytest
import torch
import torch.nn.functional as F
from torch.testing import assert_close

from helpers import assert_same_with_gradients, given_split, set_up
from lightrec import Negatives, Progress, Request, Step
from lightrec.encoders import DGCF, SGL
from lightrec.scorers import Dot
from lightrec.testing import small_dataset


def matrices_of(view):
    return [matrix.dense() for matrix in view.children()]


@pytest.fixture
def graph():
    return small_dataset().graph


def step_of(encoder, users, positives):
    request = Request(users, positives, torch.ones(1), encoder(), Dot(), Progress(0, 1))
    return Step(request, Negatives(positives[:, None]))


def normalized(weights):
    degrees = weights.sum(1)
    scale = torch.where(degrees > 0, degrees, 1) ** -0.5
    return scale[:, None] * weights * scale


def dense_dgcf(table, adjacency, layers, intents, iterations):
    logits, outputs = torch.ones(intents, *adjacency.shape), [table]
    for _ in range(layers):
        x = outputs[-1].chunk(intents, dim=1)
        for _ in range(iterations):
            y = [normalized(w * adjacency) @ x[k] for k, w in enumerate(logits.softmax(0))]
            logits = logits + torch.stack([F.normalize(y[k]) @ F.normalize(x[k]).tanh().T for k in range(intents)])
        outputs.append(torch.cat(y, dim=1))
    return torch.stack(outputs).mean(0)


@pytest.mark.parametrize(("layers", "intents", "iterations"), [(1, 4, 2), (2, 2, 3), (2, 3, 1), (2, 1, 2)])
def test_dgcf(graph, layers, intents, iterations):
    encoder = set_up(DGCF(12, layers, intents, iterations), graph)
    adjacency = (graph.normalized_adjacency().dense() > 0).float()
    expected = dense_dgcf(encoder.table, adjacency, layers, intents, iterations)
    assert_same_with_gradients(encoder().vectors, expected, encoder.parameters())


def test_dgcf_penalises_the_distance_correlation_of_neighbouring_intents(graph):
    def covariance(x, y):
        centring = torch.eye(len(x)) - 1 / len(x)
        a, b = (centring @ ((z[:, None] - z).square().sum(2) + 1e-8).sqrt() @ centring for z in (x, y))
        return ((a * b).mean().relu() + 1e-8).sqrt()

    def correlation(x, y):
        return covariance(x, y) / (covariance(x, x) * covariance(y, y)).sqrt()

    encoder = set_up(DGCF(12, intents=3, independence=30, sample=100), graph)  # the sample takes in every node
    x, y, z = encoder().vectors.chunk(3, dim=1)
    actual = encoder.penalties(step_of(encoder, *graph.edges))["independence"]
    expected = 30 * (correlation(x, y) + correlation(y, z)) / 6
    assert_same_with_gradients(actual, expected, encoder.parameters(), atol=2e-3)


@pytest.mark.parametrize("augmentation", ["edge_drop", "node_drop", "random_walk"])
@pytest.mark.parametrize(("anchors", "group_size"), [(None, None), (5, None), (None, 1000)])
def test_sgl_contrasts_each_row_with_all_nodes_of_its_type(graph, augmentation, anchors, group_size):
    settings = {"drop": 0.3, "temperature": 0.4, "weight": 0.7, "anchors": anchors, "group_size": group_size}
    encoder = set_up(SGL(8, 2, augmentation, **settings), graph)
    encoder.start_epoch(Progress(0, 1))
    outputs = []
    for view in encoder.views:
        first, last = matrices_of(view)[0], matrices_of(view)[-1]
        outputs.append(F.normalize(encoder.table + first @ encoder.table + last @ first @ encoder.table))
    logits, n = outputs[0] @ outputs[1].T / 0.4, graph.num_users
    users, items = graph.edges[:, torch.randperm(graph.num_edges)]
    rows = [
        -logits[u, :n].log_softmax(0)[u] - logits[n + i, n:].log_softmax(0)[i]
        for u, i in zip(users, items, strict=True)
    ]
    actual = encoder.penalties(step_of(encoder, users, items))["contrast"]
    assert_same_with_gradients(actual, 0.7 * torch.stack(rows[:anchors]).mean(), encoder.parameters())


@pytest.mark.parametrize(
    ("augmentation", "edges", "distinct"), [("edge_drop", 320, 4), ("node_drop", 256, 4), ("random_walk", 320, 12)]
)
def test_sgl_thins_anew_each_epoch_and_normalises_by_the_new_degrees(augmentation, edges, distinct):
    graph = given_split([(user, item) for user in range(20) for item in range(20)]).dataset.graph
    encoder, seen = set_up(SGL(8, 3, augmentation, drop=0.2), graph), []
    for _ in range(2):
        encoder.start_epoch(Progress(0, 1))
        seen += [matrix for view in encoder.views for matrix in matrices_of(view)]
    assert len(torch.stack(seen).unique(dim=0)) == len(seen) == distinct
    for matrix in seen:
        assert matrix.count_nonzero() == 2 * edges and torch.equal(matrix, matrix.T)
        assert_close(matrix, normalized((matrix > 0).float()))


def test_half_precision_changes_sgls_training_a_little_and_its_ranking_not_at_all(graph):
    outcomes = []
    for float16 in (False, True):
        torch.manual_seed(0)
        encoder = set_up(SGL(dim=8, float16=float16), graph)
        encoder.start_epoch(Progress(0, 1))
        step = step_of(encoder, torch.tensor([0, 3]), torch.tensor([1, 2]))
        loss = encoder.penalties(step)["contrast"] + step.positive_scores.sum()
        outcomes.append((torch.autograd.grad(loss, encoder.table)[0], encoder.eval()().vectors))
    (gradient, vectors), (half_gradient, half_vectors) = outcomes
    assert 0 < (half_gradient - gradient).norm() < 0.01 * gradient.norm() and torch.equal(half_vectors, vectors)
