"""The interface of sequence encoders."""

from abc import abstractmethod
from collections.abc import Callable

import torch
from torch import Tensor, nn

from lightrec.data.batches import Batch, Batches, BatchSource, SequenceBatch
from lightrec.data.graph import Graph
from lightrec.embeddings import Embeddings, SequenceEmbeddings, take
from lightrec.encoders.base import Encoder
from lightrec.errors import require
from lightrec.ops import SparseMatrix
from lightrec.ops.ragged import map_sequences
from lightrec.ranking.query import Query
from lightrec.ranking.rankers import QueryRanker, Ranker
from lightrec.scorers.base import Scorer
from lightrec.support.limits import require_memory


class SequenceEncoder(Encoder):
    """An encoder that makes a user's vector from the latest events' rows of `table` (items, dim). Write `encode`."""

    table: nn.Parameter

    def __init__(self, dim: int = 64, history_length: int = 50, init_std: float = 0.02, types: bool = False) -> None:
        """
        Args:
            dim: The size of each vector.
            history_length: How many of a user's latest events are read. Training cuts a longer history into pieces.
            init_std: The spread of the items' initial normal values.
            types: Whether to read the events of all types, each with a learnt vector for its type added to its item's.
        """
        super().__init__()
        require(dim > 0 and history_length > 0 and init_std > 0, "dim, history_length and init_std must be above 0.")
        self.dim, self.history_length, self.init_std, self.types = dim, history_length, init_std, types

    @abstractmethod
    def encode(self, vectors: Tensor) -> Tensor:
        """Turn m histories' item vectors, oldest first, into the user's vector after each event: both (m, n, dim).

        No output may depend on a later input. A shorter history's padding then needs no mask.
        """

    def item_vectors(self) -> Tensor:
        """Return the item vectors that histories are made of, and that are scored: (items, dim)."""
        return self.table

    def setup(self, graph: Graph) -> None:
        super().setup(graph)
        if not hasattr(self, "table") or len(self.table) != graph.num_items:
            require_memory(4 * graph.num_items * self.dim, f"A table of vectors of dim {self.dim:,}", "Lower dim.")
            self.table = nn.Parameter(self.init_std * torch.randn(graph.num_items, self.dim).to(graph.edges.device))
        require(not self.types or graph.types, "types needs a log with several types of event, such as views.")
        if self.types and not hasattr(self, "type_vectors"):
            self.type_vectors = nn.Parameter(self.table.new_zeros(len(graph.types), self.dim))

    def inputs(self, table: Tensor, items: Tensor, types: Tensor | None) -> Tensor:
        """Return the vectors (n, dim) of events (n), from the items' `table` (items, dim) and the events' types."""
        vectors = take(table, items)
        return vectors + take(self.type_vectors, types.long()) if self.types and types is not None else vectors

    def batches(self, source: BatchSource) -> Batches:
        return source.sequences(self.history_length, self.types)

    def for_batch(self, batch: Batch | SequenceBatch) -> Embeddings:
        assert isinstance(batch, SequenceBatch)
        items = self.item_vectors()
        states = map_sequences(self.encode, self.inputs(items, batch.previous, batch.types), batch.lengths)
        states = states if batch.places is None else take(states, batch.places)
        return SequenceEmbeddings(batch.users, states.to(items.dtype), items, self.graph.num_users)

    def ranker(self) -> Ranker:
        assert self.partners.scorer is not None
        return SequenceRanker(self.frozen(), self.partners.scorer)

    def ranker_with(self, extra: SparseMatrix | None = None) -> Ranker:
        ranker, features = super().ranker_with(), self.partners.feature_encoder
        if extra is not None and features is not None and isinstance(ranker, SequenceRanker):
            ranker.items = torch.cat([ranker.items, features.sides["item"](extra)])
        return ranker


class SequenceRanker(QueryRanker):
    """Ranks by the user vectors that a frozen sequence encoder makes of each query's histories."""

    def __init__(self, encoder: SequenceEncoder, scorer: Scorer) -> None:
        super().__init__(encoder.graph, self._scores)
        self.encoder, self.scorer, self.items = encoder, scorer, encoder.item_vectors()

    def for_users(self, query: Query) -> Ranker:
        """Return the scorer's ranker for the vectors of the query's users, whose rows are their positions in it."""
        encoder, table = self.encoder, self.items
        latest = (query.events if encoder.types else query.histories).latest(encoder.history_length)
        users, has_events = table.new_zeros(len(query), table.shape[1]), latest.lengths > 0
        states = map_sequences(
            encoder.encode, encoder.inputs(table, latest.items, latest.types), latest.lengths[has_events]
        )
        users[has_events] = states[latest.offsets[1:][has_events] - 1].to(table.dtype)
        return self.scorer.ranker(Embeddings(torch.cat([users, table]), len(users)))

    def for_items(self, graph: Graph) -> Callable[[Tensor], Tensor]:
        return self.scorer.ranker(Embeddings(self.items, 0)).for_items(graph)

    def _scores(self, query: Query) -> Tensor:
        return self.for_users(query).scores(torch.arange(len(query), device=query.users.device), query.matrix)
