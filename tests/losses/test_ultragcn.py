import pytest
import torch
import torch.nn.functional as F

from helpers import assert_same_with_gradients, given_split, request, set_up
from lightrec import Step
from lightrec.losses import UltraGCN
from lightrec.samplers import SharedUniform, Uniform


@pytest.mark.parametrize("sampler", [Uniform(3), SharedUniform(5, 4), SharedUniform(5, 4, filtered=False)])
@pytest.mark.parametrize("neighbours", [3, 50])
def test_it_follows_its_formula(sampler, neighbours):
    graph = given_split((torch.rand(25, 12) < 0.4).nonzero().tolist(), test=[(0, 99)]).dataset.graph
    user_vectors, item_vectors = (torch.randn(n, 4, requires_grad=True) for n in (graph.num_users, graph.num_items))
    asked = request(*graph.edges[:, ::7], user_vectors, item_vectors)
    drawn = set_up(sampler, graph)(asked)
    loss = set_up(UltraGCN(7, 0.1, 0.2, 0.3, 0.4, neighbour_weight=0.5, neighbours=neighbours), graph)

    r, s = graph.matrix.dense(), user_vectors @ item_vectors.T
    b = ((r.sum(1) + 1).sqrt() / r.sum(1))[:, None] / (r.sum(0) + 1).sqrt()
    g = (r.T @ r).sum(1)
    omega = r.T @ r * ((g + 1).sqrt() / g)[:, None] / (g + 1).sqrt()
    expected = 0
    for u, i, js in zip(asked.users, asked.positives, drawn.items_by_row(len(asked.users)), strict=True):
        js = js[r[u, js] == 0] if getattr(sampler, "filtered", True) else js
        ks = omega[i].argsort(descending=True, stable=True)[:neighbours]
        expected += (0.1 + 0.2 * b[u, i]) * F.softplus(-s[u, i])
        expected += 7 * ((0.3 + 0.4 * b[u, js]) * F.softplus(s[u, js])).sum() / max(len(js), 1)
        expected += 0.5 * (omega[i, ks] * F.softplus(-s[u, ks])).sum()
    assert_same_with_gradients(loss(Step(asked, drawn)), expected, [user_vectors, item_vectors])
