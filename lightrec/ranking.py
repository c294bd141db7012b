"""From scores to each user's top K unseen items. Evaluation and recommendation both come through here."""

from abc import ABC, abstractmethod
from collections.abc import Callable

import torch
from torch import Tensor

from lightrec.data import Graph
from lightrec.embeddings import take
from lightrec.ops import SparseMatrix
from lightrec.ops.topk import inner_products, top_k

# Small enough for a CPU's cache; a GPU wants more at once.
_SCORES_PER_CHUNK = {"cpu": 5 * 2**20}
_SCORES_PER_CHUNK_ELSEWHERE = 2**27


class Ranker(ABC):
    """A fitted model, frozen, that scores the whole catalogue."""

    @abstractmethod
    def scores(self, users: Tensor, history: SparseMatrix) -> Tensor:
        """Every item's score for these users (m), given their training edges (m, items).

        Returns a new (m, items) tensor, which the caller may overwrite.
        """

    def pool_scores(self, users: Tensor, items: Tensor, graph: Graph) -> Tensor:
        """The scores of a few items (m, n) for each user (m): (m, n)."""
        size = _chunk_size(graph)
        chunks = zip(users.split(size), items.split(size), strict=True)
        return torch.cat([self.scores(rows, graph.matrix.take_rows(rows)).gather(1, pool) for rows, pool in chunks])


class VectorRanker(Ranker):
    """Ranks by a function from user vectors (m, d) and item vectors (n, d) to scores (m, n)."""

    def __init__(self, users: Tensor, items: Tensor, matrix: Callable[[Tensor, Tensor], Tensor]) -> None:
        self.user_vectors, self.item_vectors, self.matrix = users.detach(), items.detach(), matrix

    def scores(self, users: Tensor, history: SparseMatrix) -> Tensor:
        return self.matrix(self.user_vectors[users], self.item_vectors)


class DotRanker(VectorRanker):
    """Ranks by the inner product of user and item vectors."""

    def __init__(self, users: Tensor, items: Tensor) -> None:
        super().__init__(users, items, inner_products)

    def pool_scores(self, users: Tensor, items: Tensor, graph: Graph) -> Tensor:
        return (self.user_vectors[users, None] @ take(self.item_vectors, items).mT)[:, 0]


class HistoryRanker(Ranker):
    """Ranks by a function from users' training edges (m, items) to their scores (m, items)."""

    def __init__(self, score: Callable[[SparseMatrix], Tensor]) -> None:
        self.score = score

    def scores(self, users: Tensor, history: SparseMatrix) -> Tensor:
        return self.score(history)


def popularity(graph: Graph) -> DotRanker:
    """Scores each item by its number of training edges."""
    degrees = graph.item_degrees.float()[:, None]
    return DotRanker(degrees.new_ones(graph.num_users, 1), degrees)


@torch.no_grad()
def top_items(ranker: Ranker, graph: Graph, users: Tensor, hidden: SparseMatrix, k: int) -> tuple[Tensor, Tensor]:
    """The best items that `hidden` (users, items) lacks for each of `users` (m), and their scores: both (m, k).

    Users without training edges get the popular items. Item -1 fills a list that comes out short.
    """
    lists = []
    for chunk in users.split(_chunk_size(graph)):
        history = graph.matrix.take_rows(chunk)
        with torch.autocast(users.device.type, enabled=False):  # half precision would make false ties
            scores = ranker.scores(chunk, history)
        cold = (history.row_lengths() == 0).nonzero()[:, 0]
        scores[cold] = graph.item_degrees.to(scores.dtype)
        rows, items = hidden.take_rows(chunk).entries()
        scores[rows, items] = -torch.inf
        lists.append(top_k(scores, k))
    return torch.cat([items for items, _ in lists]), torch.cat([scores for _, scores in lists])


def _chunk_size(graph: Graph) -> int:
    budget = _SCORES_PER_CHUNK.get(graph.edges.device.type, _SCORES_PER_CHUNK_ELSEWHERE)
    return max(budget // graph.num_items // 16 * 16, 16)
