import torch
from lightrec_mixgcf import MixGCF

from lightrec.encoders import NGCF
from lightrec.testing import SamplerSuite


class TestMixGCF(SamplerSuite):
    plugin = MixGCF

    def test_agrees_with_mixing_every_candidate(self):
        model, pools = self.model(), []
        model.sampler.pool.register_forward_hook(lambda _, __, pool: pools.append((pool, torch.get_rng_state())))
        step = self.step(model)
        (pool, state), embeddings = pools[0], step.embeddings
        torch.set_rng_state(state)
        chosen = []
        for layer in embeddings.layers:
            queries = (layer if embeddings.combination == "concat" else embeddings).users(step.users)
            share = torch.rand(len(step.users), 1, 1)
            mixes = share * layer.items(step.positives)[:, None] + (1 - share) * layer.items(pool.items)
            chosen.append(torch.stack([row[(row @ q).argmax()] for row, q in zip(mixes, queries, strict=True)]))
        expected = embeddings.combine(chosen)
        torch.testing.assert_close(step.negative_vectors[:, 0], expected)
        table = model.encoder.table
        gradients = [torch.autograd.grad(v.sum(), table, retain_graph=True) for v in (step.negative_vectors, expected)]
        torch.testing.assert_close(*gradients)


class TestMixGCFOnConcatenatedLayers(TestMixGCF):
    def partners(self):
        return {**super().partners(), "encoder": NGCF(dim=8, layers=2)}
