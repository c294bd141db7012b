import pytest
import torch
from lightrec_simgcl import SimGCL, XSimGCL

from lightrec.testing import EncoderSuite


def slow_contrast(first, second, temperature):
    cosine = torch.nn.CosineSimilarity(dim=0)
    terms = [
        -cosine(a, second[place]) / temperature + sum((cosine(a, b) / temperature).exp() for b in second).log()
        for place, a in enumerate(first)
    ]
    return sum(terms) / len(terms)


def dense_layers(encoder, noise):
    adjacency = encoder.adjacency.multiply(torch.eye(encoder.graph.num_nodes))
    vectors, layers = encoder.table, []
    for _ in range(encoder.layers):
        vectors = adjacency @ vectors
        if noise:
            random = torch.rand_like(vectors)
            vectors = vectors + noise * vectors.sign() * random / random.norm(dim=1, keepdim=True)
        layers.append(vectors)
    return torch.stack(layers)


def expected_penalty(encoder, step, first, second):
    sides = (step.users.unique(), step.positives.unique() + encoder.graph.num_users)
    return encoder.weight * sum(slow_contrast(first[rows], second[rows], encoder.temperature) for rows in sides)


class TestSimGCL(EncoderSuite):
    plugin = SimGCL

    def test_ranks_with_a_clean_mean_that_leaves_out_the_table(self):
        encoder = self.model().encoder
        torch.testing.assert_close(encoder().vectors, dense_layers(encoder, 0).mean(0))

    def test_contrasts_two_noisy_passes(self):
        model = self.model()
        encoder, step = model.encoder, self.step(model)
        torch.manual_seed(1)
        penalty = encoder.penalties(step)["contrast"]
        torch.manual_seed(1)
        views = [dense_layers(encoder, 0.1).mean(0) for _ in range(2)]
        assert penalty.item() == pytest.approx(expected_penalty(encoder, step, *views).item(), rel=1e-4)


class TestXSimGCL(EncoderSuite):
    plugin = XSimGCL

    def test_contrasts_its_one_noisy_pass_with_a_layer(self):
        model = self.model()
        torch.manual_seed(1)
        step = self.step(model)
        torch.manual_seed(1)
        layers = dense_layers(model.encoder, 0.2)
        expected = expected_penalty(model.encoder, step, layers.mean(0), layers[0])
        assert model.encoder.penalties(step)["contrast"].item() == pytest.approx(expected.item(), rel=1e-4)
