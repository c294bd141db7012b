import math

import pytest
import torch

from helpers import given_split, request, set_up
from lightrec import DotRanker, Embeddings, LightrecError, Negatives, Scorer, Step
from lightrec.scorers import Cosine, CosineDegree, Dot
from lightrec.testing import ScorerSuite


@pytest.mark.parametrize(
    ("scorer", "trained", "ranked"),
    [
        (Dot(), [6, -4], [6, -4]),
        (Cosine(), [0.6, -0.8], [0.6, -0.8]),
        (CosineDegree(temperature=0.5), [0.6, -0.8], [1.2 + math.log(2), -1.6]),
    ],
)
def test_hand_worked_scores(scorer, trained, ranked):
    graph = given_split("ax ay bx").dataset.graph
    embeddings = Embeddings(torch.tensor([[3.0, 4], [1, 1], [2, 0], [0, -1]]), num_users=2)
    set_up(scorer, graph)
    assert scorer(embeddings.users(torch.tensor([0, 0])), embeddings.items()).tolist() == pytest.approx(trained)
    assert scorer.ranker(embeddings).scores(torch.arange(2), graph.matrix)[0].tolist() == pytest.approx(ranked)


def test_a_scorer_with_only_forward_ranks_in_bounded_memory():
    sizes = []

    class Nearness(Scorer):
        def forward(self, users, items):
            sizes.append(users.numel())
            return -(users - items).norm(dim=-1)

    users, items = torch.randn(64, 32), torch.randn(10_000, 32)
    torch.testing.assert_close(Nearness().matrix(users, items), -torch.cdist(users, items), atol=1e-3, rtol=0)
    assert max(sizes) <= 2**22 < sum(sizes)


class Biased(Dot):
    """The inner product, plus a bias for each item."""

    def setup(self, graph):
        super().setup(graph)
        if not hasattr(self, "bias"):
            self.bias = torch.nn.Parameter(torch.arange(graph.num_items).float())

    def lookup(self, embeddings, users, items):
        return super().lookup(embeddings, users, items) + self.bias[items]

    def ranker(self, embeddings):
        return DotRanker(embeddings.users(), embeddings.items(), bias=self.bias)


class Reversed(Dot):
    """Minus the inner product."""

    def forward(self, users, items):
        return -super().forward(users, items)


class TestBiased(ScorerSuite):
    plugin = Biased


class TestReversed(ScorerSuite):
    plugin = Reversed


def test_a_scorers_own_lookup_scores_shared_negatives_and_refuses_vectors():
    scorer = set_up(Biased(), given_split("ax ay bz").dataset.graph)
    asked = request([0, 1], [1, 2], torch.zeros(2, 4), torch.zeros(3, 4), scorer)
    step = Step(asked, shared := Negatives(torch.tensor([[2, 0]]), group_size=2))
    assert step.positive_scores.tolist() == asked.positive_scores().tolist() == [1, 2]
    assert step.negative_scores.tolist() == asked.scores(shared).tolist() == [[2, 0], [2, 0]]
    with pytest.raises(LightrecError, match="negatives are vectors"):
        Step(asked, Negatives(vectors=torch.zeros(2, 1, 4)))


def test_a_subclass_ranks_by_its_own_forward():
    embeddings, graph = Embeddings(torch.randn(5, 3), num_users=2), given_split("ax ay bz").dataset.graph
    ours, parents = (of.ranker(embeddings).scores(torch.arange(2), graph.matrix) for of in (Reversed(), Dot()))
    torch.testing.assert_close(ours, -parents)


def test_a_mistake_inside_a_property_is_named():
    class Mistaken(Dot):
        @property
        def width(self):
            return self.setings

    with pytest.raises(AttributeError, match="setings"):
        _ = Mistaken().width
