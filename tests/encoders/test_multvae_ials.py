"""The models that do not train on triples, against slow and obvious versions."""

import pytest
import torch
import torch.nn.functional as F
from torch.testing import assert_close

from helpers import recommender, set_up, sparse
from lightrec import LightrecError, Progress, Query, load
from lightrec.data.batches import BatchSource, Shard
from lightrec.encoders import IALS, MultVAE
from lightrec.losses import FullSoftmax
from lightrec.ops.als import least_squares
from lightrec.testing import small_dataset


def exact_rows(edges, others, unobserved, ridges):
    weights = edges + unobserved
    systems = torch.einsum("mn,nd,ne->mde", weights, others, others) + ridges[:, None, None] * torch.eye(len(others.T))
    return torch.linalg.solve(systems, edges @ others)


def test_conjugate_gradients_reach_the_exact_least_squares_from_any_start():
    edges, others, ridges = torch.rand(9, 14).round() * torch.rand(9, 14), torch.randn(14, 5), torch.rand(9) + 0.1
    edges[0] = 0
    for start in (None, torch.randn(9, 5)):
        solved = least_squares(sparse(edges), others, 0.2, ridges, start, steps=30)
        assert_close(solved, exact_rows(edges, others, 0.2, ridges), atol=1e-4, rtol=1e-3)


def test_ials_ends_at_each_users_least_squares_and_solves_a_new_user_alike():
    graph = small_dataset().graph
    model = set_up(IALS(dim=3, unobserved=0.1, ridge=0.05), graph)
    items, ridges = model.solution["items"], 0.05 * (graph.user_degrees + 0.1 * graph.num_items)
    expected = exact_rows(graph.matrix.dense(), items, 0.1, ridges) @ items.T
    assert_close(model.ranker().answer(Query.of_graph(graph)), expected, atol=1e-3, rtol=1e-3)
    assert_close(model.ranker().for_histories(graph)(graph.matrix), expected, atol=1e-3, rtol=1e-3)


@pytest.mark.parametrize("ranks", [1, 2])
def test_batches_of_users_hold_each_edge_once_and_no_user_twice(ranks):
    dataset = small_dataset()
    batches = [
        of for rank in range(ranks) for of in BatchSource(dataset, lambda: 0, 30, shard=Shard(rank, ranks)).users()
    ]
    edges = torch.cat([torch.stack([of.users, of.items]) for of in batches], dim=1)
    assert sorted(edges.T.tolist()) == dataset.edges["train"].T.tolist()
    assert sum(len(of.users.unique()) for of in batches) == 12 and len(batches) > 2 * ranks


def test_multvae_minimises_the_negative_elbo():
    model, dataset = recommender(vae := MultVAE(6, 4, beta=0.4, warm_up=4), loss=FullSoftmax(), l2=0), small_dataset()
    model.bind(dataset)
    batch = next(iter(vae.batches(BatchSource(dataset, lambda: 0, 40))))
    terms = model.terms(model.eval().parts.step(batch, Progress(10, 10)))

    rows = dataset.graph.matrix.dense()[batch.users.unique()]
    mean, log_variance = vae.to_latent((F.normalize(rows) @ vae.inputs + vae.bias).tanh()).chunk(2, 1)
    logits = vae.from_latent(mean).tanh() @ vae.outputs[:, :-1].T + vae.outputs[:, -1]
    posterior = torch.distributions.Normal(mean, (log_variance / 2).exp())
    divergence = torch.distributions.kl_divergence(posterior, torch.distributions.Normal(0, 1)).sum()
    assert_close(terms["ranking"], -(logits.log_softmax(1) * rows).sum() / rows.sum())
    assert_close(terms["kl"], 0.1 * divergence / rows.sum())
    assert_close(model.parts.ranker().answer(Query.of_graph(dataset.graph)[batch.users.unique()]), logits)


def test_a_batchs_embeddings_refuse_another_user():
    vae, dataset = MultVAE(6, 4), small_dataset()
    batch = next(iter(set_up(vae, dataset.graph).batches(BatchSource(dataset, lambda: 0, 20))))
    with pytest.raises(LightrecError, match="only for the users of a batch"):
        vae.for_batch(batch).users(torch.tensor([12]))


@pytest.mark.parametrize(
    "preset", ["multvae --model.encoder.hidden 32 --model.lr 0.01", "ials --model.encoder.dim 8", "slatk"]
)
def test_a_preset_learns_the_tastes_and_takes_an_update(lightrec, log, preset):
    results = lightrec.fit(f"log.csv --config {preset} --trainer.max_epochs 40 --model.k [5] --stopping.monitor ndcg@5")
    assert results["test"]["recall@5"] > 0.8
    log.write_text("user,item,time\n" + "".join(f"new,{item},1700000100\n" for item in ("i0", "i1", "i2", "fresh")))
    lightrec("update run log.csv --out later")
    assert {*load("later").recommend(users=["new"], k=3)["item"]} < {f"i{item}" for item in range(3, 12)}
