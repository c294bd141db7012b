import torch.nn.functional as F
from torch import Tensor

from lightrec.embeddings import Embeddings
from lightrec.ranking import DotRanker, Ranker
from lightrec.scorers.base import Scorer


def unit(vectors: Tensor) -> Tensor:
    return F.normalize(vectors, dim=-1)


class Cosine(Scorer):
    """The cosine of the angle between the vectors, from -1 to 1."""

    def forward(self, users: Tensor, items: Tensor) -> Tensor:
        return (unit(users) * unit(items)).sum(-1)

    def matrix(self, users: Tensor, items: Tensor) -> Tensor:
        return unit(users) @ unit(items).mT

    def ranker(self, embeddings: Embeddings) -> Ranker:
        return DotRanker(unit(embeddings.users()), unit(embeddings.items()))
