"""Samplers that do not look at scores."""

import pytest
import torch

from helpers import given_split, request, set_up
from lightrec import LightrecError, Negatives, Step
from lightrec.samplers import InBatch, Popularity, SharedUniform, Uniform
from lightrec.step import MASKED_SCORE
from lightrec.testing import small_dataset


def ask(graph, users, positives=None):
    vectors = torch.randn(graph.num_users, 4), torch.randn(graph.num_items, 4)
    return request(users, [0] * len(users) if positives is None else positives, *vectors)


def shares(sampler, data, rows):
    """How often each item is a valid negative for the first user."""
    graph = data.dataset.graph
    negatives = set_up(sampler, graph)(ask(graph, [0] * rows))
    items = negatives.items_by_row(rows)
    items = items.flatten() if negatives.valid is None else items[negatives.valid]
    return (items.bincount(minlength=graph.num_items) / len(items)).tolist()


@pytest.mark.parametrize("sampler", [Uniform(1000), SharedUniform(1000, group_size=2), Popularity(1000, 0)])
@pytest.mark.parametrize(
    ("data", "expected"),
    [
        (given_split("a0 a2 b1 c1 d1 e1 f1"), [0, 1, 0]),
        (given_split("a0 a2 b1 b3 b4 b5"), [0, 0.25, 0, 0.25, 0.25, 0.25]),
        (given_split("ax bz", test="ay"), [0, 0.5, 0.5]),
    ],
    ids=["more users than items", "more items than users", "held-out items are drawn too"],
)
def test_uniform_draws_are_even_over_the_items_without_a_training_edge(sampler, data, expected):
    found = shares(sampler, data, rows=20)
    assert found == pytest.approx(expected, abs=0.02)
    assert [share > 0 for share in found] == [share > 0 for share in expected]


@pytest.mark.parametrize("exponent", [0.75, 1])
def test_popularity_follows_a_power_of_the_degree(exponent):
    weights = [0, 4**exponent, 2**exponent, 1, 0]
    sampler, data = Popularity(1000, exponent), given_split("a0 b0 b1 c1 d1 e1 b2 c2 b3", test="b4")
    assert shares(sampler, data, 40) == pytest.approx([weight / sum(weights) for weight in weights], abs=0.01)
    told = sampler(ask(data.dataset.graph, [0])).item_shares
    assert (told[1] / told[3]).item() == pytest.approx(4**exponent)


@pytest.mark.parametrize("group_size", [4, 5, 64])
def test_in_batch_negatives_are_the_groups_positives_that_the_user_lacks(group_size):
    graph = small_dataset().graph
    users, positives = graph.edges[:, torch.randperm(graph.num_edges)[:10]]
    asked = ask(graph, users, positives)
    step = Step(asked, set_up(InBatch(group_size), graph)(asked))
    edges, size = set(map(tuple, graph.edges.T.tolist())), min(group_size, 10)
    for row, user in enumerate(users.tolist()):
        group = [positives[(row // size * size + place) % 10].item() for place in range(size)]
        expected = [
            MASKED_SCORE if (user, item) in edges else asked.embeddings.users()[user] @ asked.embeddings.items()[item]
            for item in group
        ]
        assert step.negative_scores[row].tolist() == pytest.approx(list(map(float, expected)), abs=1e-5)


def test_a_badly_shaped_result_is_caught():
    with pytest.raises(LightrecError, match=r"must give items \(3, n\)"):
        Step(ask(small_dataset().graph, [0, 1, 2]), Negatives(torch.tensor([1, 2, 3])))
