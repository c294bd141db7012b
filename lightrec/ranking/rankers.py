"""From scores to each user's top K unseen items. Evaluation and recommendation both come through here."""

from abc import ABC, abstractmethod
from collections.abc import Callable

import torch
import torch.nn.functional as F
from torch import Tensor

from lightrec.data.graph import Graph
from lightrec.embeddings import take
from lightrec.ops import SparseMatrix
from lightrec.ops.elementwise import unit
from lightrec.ops.topk import inner_products, top_k
from lightrec.ranking.fold_in import FoldIn, NearestUsers

# Small enough for a CPU's cache; a GPU wants more at once.
_SCORES_PER_CHUNK = {"cpu": 5 * 2**20}
_SCORES_PER_CHUNK_ELSEWHERE = 2**27
_STAND_INS = 20


class Ranker(ABC):
    """A fitted model, frozen, that scores the whole catalogue."""

    @abstractmethod
    def scores(self, users: Tensor, history: SparseMatrix) -> Tensor:
        """Every item's score for these users (m), given their training edges (m, items).

        Returns a new (m, items) tensor, which the caller may overwrite.
        """

    def pool_scores(self, users: Tensor, items: Tensor, graph: Graph) -> Tensor:
        """The scores of a few items (m, n) for each user (m): (m, n)."""
        size = chunk_size(graph)
        chunks = zip(users.split(size), items.split(size), strict=True)
        return torch.cat([self.scores(rows, graph.matrix.take_rows(rows)).gather(1, pool) for rows, pool in chunks])

    def for_histories(self, graph: Graph) -> Callable[[SparseMatrix], Tensor]:
        """A function from the items (m, items) of users whom training never saw, to their scores (m, items).

        The default averages `scores` over the nearest training users, who each stand in with the new history.
        """
        nearest = NearestUsers(graph, _STAND_INS)

        def scores(history: SparseMatrix) -> Tensor:
            users, weights = nearest(history)
            pairs = zip(users.T, weights.T[:, :, None], strict=True)
            return sum((self.scores(rows, history) * weight for rows, weight in pairs), start=weights.new_zeros(()))

        return scores

    def for_items(self, graph: Graph) -> Callable[[Tensor], Tensor]:
        """A function from items (m) to how like each of them every item is, (m, items).

        The default scores a history of that item alone.
        """
        scores = self.for_histories(graph)
        return lambda items: scores(SparseMatrix.one_hot(items, graph.num_items))


class VectorRanker(Ranker):
    """Ranks by a function from user vectors (m, d) and item vectors (n, d) to scores (m, n)."""

    def __init__(self, users: Tensor, items: Tensor, matrix: Callable[[Tensor, Tensor], Tensor]) -> None:
        self.user_vectors, self.item_vectors, self.matrix = users.detach(), items.detach(), matrix
        self.dim = items.shape[1]

    def scores(self, users: Tensor, history: SparseMatrix) -> Tensor:
        return self.matrix(self.user_vectors[users], self.item_vectors)

    def for_histories(self, graph: Graph) -> Callable[[SparseMatrix], Tensor]:
        fold_in = FoldIn(self.user_vectors, self.item_vectors, graph)
        return lambda history: self.matrix(fold_in(history), self.item_vectors)

    def for_items(self, graph: Graph) -> Callable[[Tensor], Tensor]:
        if not self.dim:  # popularity has only its bias
            return super().for_items(graph)
        directions = unit(self.item_vectors[:, : self.dim])
        return lambda items: inner_products(directions[items], directions)


class DotRanker(VectorRanker):
    """Ranks by the inner product of user and item vectors. A `bias` (items) becomes one more dimension of both."""

    def __init__(self, users: Tensor, items: Tensor, bias: Tensor | None = None) -> None:
        super().__init__(users, items, inner_products)
        if bias is not None:
            self.user_vectors = F.pad(self.user_vectors, (0, 1), value=1.0)
            self.item_vectors = torch.cat([self.item_vectors, bias[:, None]], dim=1)

    def pool_scores(self, users: Tensor, items: Tensor, graph: Graph) -> Tensor:
        return (self.user_vectors[users, None] @ take(self.item_vectors, items).mT)[:, 0]


class HistoryRanker(Ranker):
    """Ranks by a function from users' training edges (m, items) to their scores (m, items)."""

    def __init__(self, score: Callable[[SparseMatrix], Tensor]) -> None:
        self.score = score

    def scores(self, users: Tensor, history: SparseMatrix) -> Tensor:
        return self.score(history)

    def for_histories(self, graph: Graph) -> Callable[[SparseMatrix], Tensor]:
        return self.score


def popularity(graph: Graph) -> DotRanker:
    """Scores each item by its number of training edges."""
    degrees = graph.item_degrees.float()
    return DotRanker(degrees.new_empty(graph.num_users, 0), degrees.new_empty(graph.num_items, 0), bias=degrees)


@torch.no_grad()
def top_items(
    ranker: Ranker,
    graph: Graph,
    users: Tensor,
    hidden: SparseMatrix | None,
    k: int,
    *,
    histories: SparseMatrix | None = None,
    barred: Tensor | None = None,
) -> tuple[Tensor, Tensor]:
    """The best k items for each of `users` (m), and their scores: both (m, k).

    A user with an empty history gets the popular items. Item -1 fills a list that comes out short.

    Args:
        hidden: The items that each user must not get, (users, items).
        histories: What the ranker is shown of each user, if not the training edges, (users, items).
        barred: True for the items that nobody may get, (items).
    """
    if not len(users):
        return users.new_empty(0, k), torch.empty(0, k, device=users.device)
    lists = []
    for chunk in users.split(chunk_size(graph)):
        history = (histories or graph.matrix).take_rows(chunk)
        with torch.autocast(users.device.type, enabled=False):  # half precision would make false ties
            scores = ranker.scores(chunk, history)
        if (cold := history.row_lengths() == 0).any():
            scores[cold.nonzero()[:, 0]] = graph.item_degrees.to(scores.dtype)
        if hidden is not None:
            rows, items = hidden.take_rows(chunk).entries()
            scores[rows, items] = -torch.inf
        if barred is not None:
            scores.masked_fill_(barred, -torch.inf)
        lists.append(top_k(scores, k))
    return torch.cat([items for items, _ in lists]), torch.cat([scores for _, scores in lists])


def chunk_size(graph: Graph) -> int:
    """How many users to score at once."""
    budget = _SCORES_PER_CHUNK.get(graph.edges.device.type, _SCORES_PER_CHUNK_ELSEWHERE)
    return max(budget // graph.num_items // 16 * 16, 32)  # fewer would spend their time reading the items
