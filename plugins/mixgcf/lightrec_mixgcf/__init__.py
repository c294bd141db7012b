"""Hard negatives that are made up instead of drawn."""

import torch

from lightrec import Default, Embeddings, LightrecError, Negatives, Request, Sampler
from lightrec.samplers import Uniform


class MixGCF(Sampler):
    """Mixes the positive into candidates, and takes the hardest mix at each layer (Huang et al., 2021)."""

    def __init__(self, pool: Sampler = Default.of(Uniform, count=64)) -> None:
        """
        Args:
            pool: The sampler of the candidates. Its count is the pool's size.
        """
        super().__init__()
        self.pool = Default.build(pool)

    def forward(self, request: Request) -> Negatives:
        pool, embeddings = self.pool(request), request.embeddings
        if pool.items is None:
            raise LightrecError(f"MixGCF's pool must hold items, but {type(self.pool).__name__} makes up vectors.")
        candidates = pool.items_by_row(len(request.users))
        mixes = []
        for layer in embeddings.layers:
            hardest = candidates.gather(1, self._hardest(request, pool, layer))
            share = torch.rand(len(candidates), 1, 1, device=candidates.device)
            mixes.append(share * layer.items(request.positives[:, None]) + (1 - share) * layer.items(hardest))
        valid = None if pool.valid is None else pool.valid.any(1, keepdim=True)
        return Negatives(vectors=embeddings.combine(mixes), valid=valid)

    @staticmethod
    @torch.no_grad()
    def _hardest(request: Request, pool: Negatives, layer: Embeddings) -> torch.Tensor:
        """Places in the pool, (B, 1). A row's candidates share one mix, so mixing does not reorder them."""
        queries = layer if request.embeddings.combination == "concat" else request.embeddings
        scores = pool.against(queries.users(request.users), layer.items(pool.items), lambda u, i: u @ i.mT)
        return scores.argmax(1, keepdim=True)
