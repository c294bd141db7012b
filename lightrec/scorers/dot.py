from torch import Tensor

from lightrec.embeddings import Embeddings
from lightrec.ranking.rankers import DotRanker, Ranker
from lightrec.scorers.base import Scorer


class Dot(Scorer):
    """The inner product."""

    _shortcuts = ("matrix", "lookup", "ranker")

    def forward(self, users: Tensor, items: Tensor) -> Tensor:
        return (users * items).sum(-1)

    def matrix(self, users: Tensor, items: Tensor) -> Tensor:
        return users @ items.mT

    def lookup(self, embeddings: Embeddings, users: Tensor, items: Tensor) -> Tensor:
        return embeddings.products(users, items)

    def ranker(self, embeddings: Embeddings) -> Ranker:
        return DotRanker(embeddings.users(), embeddings.items())
