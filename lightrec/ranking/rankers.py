"""Fitted models, frozen, that score the whole catalogue."""

from abc import ABC
from collections.abc import Callable
from dataclasses import replace

import torch
import torch.nn.functional as F
from torch import Tensor

from lightrec.data.graph import Graph
from lightrec.data.weights import by_weight
from lightrec.embeddings import take
from lightrec.ops import SparseMatrix
from lightrec.ops.elementwise import unit
from lightrec.ops.similarity import product_entries, sparse_product
from lightrec.ops.topk import inner_products
from lightrec.ranking.calibration import Calibration
from lightrec.ranking.fallback import Fallback
from lightrec.ranking.fold_in import FoldIn, NearestUsers
from lightrec.ranking.pools import Pool, Pooling, top_of_one_order
from lightrec.ranking.query import Query, chunk_size

_NEIGHBOURS = 20


class Ranker(ABC):  # noqa: B024, since either of two methods will do
    """A fitted model, frozen, that scores the whole catalogue. Write `scores`, or `answer` to use order and time."""

    fallback = Fallback()  # ranks for the users without a history
    calibration: Calibration | None = None  # with one, `answer` gives log-odds
    _everyone: Query | None = None

    def answer(self, query: Query) -> Tensor:
        """Score every item for the query's m users, none of whose histories is empty.

        Returns a new (m, items) tensor, which the caller may overwrite. The default asks `scores` about the users
        whom training saw, and `for_histories` about the others.
        """
        is_new = query.users < 0
        if not is_new.any():
            return self.scores(query.users, query.matrix)
        if is_new.all():
            if "_fold_in" not in vars(self):  # subclasses need call no constructor
                vars(self)["_fold_in"] = self.for_histories(query.graph)
            return vars(self)["_fold_in"](query.matrix)
        order = is_new.argsort(stable=True)
        groups = order.tensor_split([len(query) - int(is_new.sum())])
        return torch.cat([self.answer(query[places]) for places in groups])[order.argsort()]

    def scores(self, users: Tensor, history: SparseMatrix) -> Tensor:
        """Score every item for these users (m), given their known edges (m, items): a new (m, items) tensor."""
        raise NotImplementedError(f"{type(self).__name__} must define scores() or answer().")

    def pool_scores(self, users: Tensor, items: Tensor, graph: Graph) -> Tensor:
        """Score each user's (m) own candidates (m, n): (m, n)."""
        if self._everyone is None or self._everyone.graph is not graph:  # this runs in every step
            self._everyone = Query.of_graph(graph)
        size, everyone = chunk_size(graph), self._everyone
        chunks = zip(users.split(size), items.split(size), strict=True)
        return torch.cat([self.answer(everyone[rows]).gather(1, pool) for rows, pool in chunks])

    def for_histories(self, graph: Graph) -> Callable[[SparseMatrix], Tensor]:
        """Return a function from the items (m, items) of users whom training never saw, to their scores (m, items).

        The default averages `scores` over the nearest training users, each shown the new history.
        """
        nearest = NearestUsers(graph, _NEIGHBOURS)

        def scores(history: SparseMatrix) -> Tensor:
            users, weights = nearest(history)
            pairs = zip(users.T, weights.T[:, :, None], strict=True)
            return sum((self.scores(rows, history) * weight for rows, weight in pairs), start=weights.new_zeros(()))

        return scores

    def for_items(self, graph: Graph) -> Callable[[Tensor], Tensor]:
        """Return a function from items (m) to how like each of them every item is, (m, items).

        The default scores a history of that item alone.
        """
        return lambda items: self.answer(Query.of_items(graph, items))


class VectorRanker(Ranker):
    """Ranks by a function from user vectors (m, d) and item vectors (n, d) to scores (m, n)."""

    def __init__(self, users: Tensor, items: Tensor, matrix: Callable[[Tensor, Tensor], Tensor]) -> None:
        self.user_vectors, self.item_vectors, self.matrix = users.detach(), items.detach(), matrix
        self.dim = items.shape[1]

    def answer(self, query: Query) -> Tensor:
        if type(self).scores is not VectorRanker.scores or (query.users < 0).any():
            return super().answer(query)
        return self.matrix(self.user_vectors[query.users], self.item_vectors)  # the histories' matrix would go unread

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
    """Ranks by the inner product of user vectors (users, d) and item vectors (items, d), and so can be exported.

    A `bias` (items) becomes one more dimension of both.
    """

    def __init__(self, users: Tensor, items: Tensor, bias: Tensor | None = None) -> None:
        super().__init__(users, items, inner_products)
        if bias is not None:
            self.user_vectors = F.pad(self.user_vectors, (0, 1), value=1.0)
            self.item_vectors = torch.cat([self.item_vectors, bias[:, None]], dim=1)

    def pool_scores(self, users: Tensor, items: Tensor, graph: Graph) -> Tensor:
        return (self.user_vectors[users, None] @ take(self.item_vectors, items).mT)[:, 0]


class HistoryRanker(Ranker):
    """Ranks by a function from users' training edges (m, items) to their scores (m, items)."""

    def __init__(
        self, score: Callable[[SparseMatrix], Tensor], is_linear: bool = False, usual_weight: Tensor | None = None
    ) -> None:
        """
        Args:
            is_linear: Whether a score is a sum over the edges, so that each one's contribution is exact.
            usual_weight: The log's median weight, if edges are to count by their weights.
        """
        self.score, self.is_linear, self.usual_weight = score, is_linear, usual_weight

    def answer(self, query: Query) -> Tensor:
        if self.usual_weight is None:
            return super().answer(query)
        return self.score(by_weight(query.matrix, query.histories, self.usual_weight))

    def scores(self, users: Tensor, history: SparseMatrix) -> Tensor:
        return self.score(history)

    def for_histories(self, graph: Graph) -> Callable[[SparseMatrix], Tensor]:
        return self.score


class QueryRanker(Ranker):
    """Ranks by a function of the whole query. Asked with edges alone, it takes them all to be as recent as any."""

    def __init__(self, graph: Graph, score: Callable[[Query], Tensor]) -> None:
        self.graph, self.score = graph, score

    def answer(self, query: Query) -> Tensor:
        return self.score(query)

    def scores(self, users: Tensor, history: SparseMatrix) -> Tensor:
        query = Query.of_items(self.graph, history.columns.long())
        return self.score(
            replace(query, users=users, histories=replace(query.histories, offsets=history.offsets.long()))
        )

    def for_histories(self, graph: Graph) -> Callable[[SparseMatrix], Tensor]:
        return lambda history: self.scores(history.offsets.new_full((history.shape[0],), -1).long(), history)


class ItemToItemRanker(Pooling, QueryRanker):
    """Ranks by sparse weights (items, items), summed over what a function gives for a query's histories (m, items)."""

    def __init__(
        self, graph: Graph, weights: SparseMatrix, inputs: Callable[[Query], SparseMatrix] | None = None
    ) -> None:
        """By default each of a user's edges counts, and then its contribution is exact."""
        super().__init__(graph, lambda query: sparse_product(self.inputs(query), weights))
        self.weights, self.inputs, self.is_linear = weights, inputs or (lambda query: query.matrix), inputs is None

    def scores(self, users: Tensor, history: SparseMatrix) -> Tensor:
        return sparse_product(history, self.weights) if self.is_linear else super().scores(users, history)

    def pool(self, query: Query, depth: int) -> Pool:
        own = product_entries(self.inputs(query), self.weights)
        return Pool.of_entries(own, query, depth, torch.zeros_like, self.graph.item_degrees)


class Selective:
    """Marks a ranker that finds the top of each list at less cost than its whole answer."""

    def best(self, query: Query, k: int) -> tuple[Tensor, Tensor]:
        """Return the top k items and the scores that lists show (m, k), for a query whose constraints only hide."""
        raise NotImplementedError


class Impersonal(Selective, Pooling):
    """Marks a ranker that gives all users the same scores (items), so that lists need no row of scores for each."""

    scores_for_all: Callable[[Query], Tensor]

    def best(self, query: Query, k: int) -> tuple[Tensor, Tensor]:
        return top_of_one_order(self.scores_for_all(query), query, k)

    def pool(self, query: Query, depth: int) -> Pool:
        return Pool.of_one_order(self.scores_for_all(query), query, depth)


class ImpersonalRanker(Impersonal, QueryRanker):
    """Ranks by a function from a query to the scores (items) that all its users get."""

    def __init__(self, graph: Graph, score: Callable[[Query], Tensor]) -> None:
        super().__init__(graph, lambda query: score(query).repeat(len(query), 1))
        self.scores_for_all = score


class _BiasRanker(Impersonal, DotRanker):
    def __init__(self, num_users: int, bias: Tensor) -> None:
        super().__init__(bias.new_empty(num_users, 0), bias.new_empty(len(bias), 0), bias)
        self.scores_for_all = lambda query: bias


def popularity(graph: Graph) -> DotRanker:
    """Return a ranker that scores each item by its number of training edges."""
    return _BiasRanker(graph.num_users, graph.item_degrees.float())
