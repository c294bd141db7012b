import math

import pytest
import torch

from helpers import given_split, set_up
from lightrec import Embeddings, Scorer
from lightrec.scorers import Cosine, CosineDegree, Dot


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
