"""The interface of models that are trained by gradient steps."""

import copy
from typing import ClassVar, NamedTuple, Self

import torch
from torch import Tensor, nn

from lightrec.data.batches import Batch, Batches, BatchSource, SequenceBatch
from lightrec.data.graph import Graph
from lightrec.embeddings import Embeddings
from lightrec.errors import require
from lightrec.feature_encoders.base import FeatureEncoder
from lightrec.models.base import Model
from lightrec.ops import SparseMatrix
from lightrec.ranking.rankers import Ranker
from lightrec.scorers.base import Scorer
from lightrec.step import Step
from lightrec.support.limits import require_memory


class Partners(NamedTuple):
    """The plugins that an encoder ranks with. In a tuple, their weights do not count as the encoder's own."""

    scorer: Scorer | None = None
    feature_encoder: FeatureEncoder | None = None


class Encoder(Model):
    """A model that gives every user and item a vector, in `forward`. A loss trains it, and a scorer ranks with it."""

    partners = Partners()

    @property
    def reads_item_features(self) -> bool:  # type: ignore[override]
        return self.partners.feature_encoder is not None and "item" in self.partners.feature_encoder.sides

    def forward(self) -> Embeddings:
        """Return the vectors of all users and items."""
        raise NotImplementedError(f"{type(self).__name__} must define forward() or ranker().")

    def batches(self, source: BatchSource) -> Batches:
        """Return the training batches of an epoch, in the form that `for_batch` takes."""
        return source.edges()

    def for_batch(self, batch: Batch | SequenceBatch) -> Embeddings:
        """Return the vectors for one training step."""
        return self()

    def penalties(self, step: Step) -> dict[str, Tensor]:
        """Return named terms to add to the loss, already weighted."""
        return {}

    def frozen(self) -> Self:
        """Return a copy that further training leaves as it is, for a ranker of this encoder's own."""
        return copy.deepcopy(self, {id(shared): shared for shared in (self.graph, self.partners)}).requires_grad_(False)

    def trainee(self) -> "Encoder | None":
        return self if any(weight.requires_grad for weight in self.parameters()) else None

    def ranker(self) -> Ranker | None:
        """Return a ranker of this encoder's own, or None to rank its vectors with the scorer."""
        return None

    def ranker_with(self, extra: SparseMatrix | None = None) -> Ranker:
        scorer, features = self.partners
        if features is not None:
            features.feed()
        if (own := self.ranker()) is not None:
            return own
        assert scorer is not None, "an encoder without a ranker of its own needs a scorer"
        return scorer.ranker(self() if features is None else features.with_new_items(self(), extra))


class TableEncoder(Encoder):
    """An encoder that starts from `table`, a learnt vector for each node: (nodes, dim), users first.

    Attributes:
        keeps_columns_apart: Whether each column of the output depends on that column of the table alone, so that the
            table can be sharded. It is not inherited: a subclass must say so again.
    """

    table: nn.Parameter
    keeps_columns_apart: ClassVar[bool] = False

    def __init__(self, dim: int = 64, init_std: float | None = 0.1) -> None:
        """
        Args:
            dim: The size of each learnt vector.
            init_std: The spread of the initial normal values, or null for Xavier's uniform ones.
        """
        super().__init__()
        require(dim > 0, f"dim must be 1 or more, not {dim}.")
        require(init_std is None or init_std > 0, f"init_std must be above 0, not {init_std}.")
        self.dim, self.init_std = dim, init_std

    def setup(self, graph: Graph) -> None:
        super().setup(graph)
        if hasattr(self, "table") and len(self.table) == graph.num_nodes:
            return
        needed = 4 * graph.num_nodes * self.dim
        require_memory(needed, f"A table of {graph.num_nodes:,} vectors of dim {self.dim:,}", "Lower dim.")
        table = torch.empty(graph.num_nodes, self.dim)
        for side in table.split([graph.num_users, graph.num_items]):
            if self.init_std is None:
                nn.init.xavier_uniform_(side)
            else:
                nn.init.normal_(side, std=self.init_std)
        self.table = nn.Parameter(table.to(graph.edges.device))
