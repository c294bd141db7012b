"""The scorer interface."""

from abc import abstractmethod
from typing import ClassVar

import torch
from torch import Tensor

from lightrec.embeddings import Embeddings
from lightrec.plugin import Plugin
from lightrec.ranking.rankers import Ranker, VectorRanker

_NUMBERS_PER_CHUNK = 2**22


class Scorer(Plugin):
    """Says how well an item suits a user. Only `forward` is needed; the rest may be made faster."""

    kind = "scorer"
    is_cosine: ClassVar[bool] = False  # losses that work with distances on the unit sphere ask for this
    _shortcuts: ClassVar[tuple[str, ...]] = ()  # the methods of this very class that only speed up its `forward`
    _reads_rows: ClassVar[bool] = False  # whether `lookup` may know more than the vectors

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        if "lookup" in vars(cls):
            cls._reads_rows = "_shortcuts" not in vars(cls)
        for name in cls._shortcuts if "forward" in vars(cls) else ():  # they would go on computing the parent's scores
            owner = next(parent for parent in cls.__mro__ if name in vars(parent))
            if owner is not cls and "_shortcuts" in vars(owner):
                setattr(cls, name, getattr(Scorer, name))

    @abstractmethod
    def forward(self, users: Tensor, items: Tensor) -> Tensor:
        """Score pairs of vectors of one shape: (..., d) to (...)."""

    def matrix(self, users: Tensor, items: Tensor) -> Tensor:
        """Score each of the users (..., m, d) with each of the items (..., n, d): (..., m, n).

        The default calls `forward` on a few items at a time, so that ranking needs bounded memory.
        """
        chunks = items.unsqueeze(-3).split(max(_NUMBERS_PER_CHUNK // users.numel(), 1), dim=-2)
        return torch.cat([self(*torch.broadcast_tensors(users.unsqueeze(-2), chunk)) for chunk in chunks], dim=-1)

    def lookup(self, embeddings: Embeddings, users: Tensor, items: Tensor) -> Tensor:
        """Score each user row (B) with its own item rows (B, n): (B, n).

        If you override it, all of training calls it. If it then differs from `forward`, override `ranker` to match.
        """
        vectors = embeddings.nodes(torch.cat([users[:, None], items + embeddings.num_users], dim=1))
        user_vectors, item_vectors = vectors.split([1, items.shape[1]], dim=1)
        return self.matrix(user_vectors, item_vectors)[:, 0]

    def ranker(self, embeddings: Embeddings) -> Ranker:
        """Freeze these vectors for ranking the whole catalogue.

        A scorer whose order has an inner-product form declares it by returning a `DotRanker`, and can then be exported.
        """
        return VectorRanker(embeddings.users(), embeddings.items(), self.matrix)
