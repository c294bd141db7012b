"""The encoder interface."""

import torch
from torch import Tensor, nn

from lightrec.data.batches import Batch, SequenceBatch
from lightrec.data.graph import Graph
from lightrec.embeddings import Embeddings
from lightrec.errors import require
from lightrec.ops import SparseMatrix
from lightrec.plugin import Plugin
from lightrec.ranking.rankers import Ranker
from lightrec.step import Step
from lightrec.support.limits import require_memory

# A row of numbers for each thing that validation edges weighed.
Choice = dict[str, dict[str, float]]


class Encoder(Plugin):
    """Gives every user and item a vector, in `forward`.

    Three other families can fill a model's `encoder` slot, and give a `ranker` instead: `SequenceEncoder` for models
    that read histories, `ClosedForm` for those that are solved once, and `Blend` for ensembles.
    """

    kind = "encoder"
    _sequence_length: int | None = None  # if set, batches hold sequences of at most so many events
    _keeps_columns_apart = False  # so that it can be sharded. A subclass must say so again.
    _reads_features = False  # by itself, with no feature encoder

    @property
    def _ranks_by_its_weights(self) -> bool:
        """Whether its training pays."""
        return True

    def forward(self) -> Embeddings:
        raise NotImplementedError(f"{type(self).__name__} must define forward() or ranker().")

    def for_batch(self, batch: Batch | SequenceBatch) -> Embeddings:
        """The vectors for one training step."""
        return self()

    def penalties(self, step: Step) -> dict[str, Tensor]:
        """Named terms to add to the loss, already weighted."""
        return {}

    def ranker(self) -> Ranker | None:
        """A ranker of this encoder's own, in place of the one built from its vectors and the scorer."""
        return None

    def _ranker_with(self, extra: SparseMatrix | None) -> Ranker | None:
        """As `ranker`, but it also scores further items, after the graph's, from their features (n, features)."""
        return self.ranker()

    def ensure_solved(self) -> None:
        """Work out now whatever `ranker` would on first use, so that checkpoints hold it."""
        for inner in self.children():
            for encoder in inner if isinstance(inner, nn.ModuleList) else [inner]:
                if isinstance(encoder, Encoder):
                    encoder.ensure_solved()

    def calibrate(self, users: Tensor, held_out: SparseMatrix) -> Choice:
        """After training, choose whatever is not learnt, on these users' validation edges (all users, items).

        In a fit without validation edges, `users` is empty.
        """
        return {}

    def adopt(self, choice: Choice) -> None:
        """Take on what `calibrate` chose: for this encoder, or for the one that this one refits."""


class TableEncoder(Encoder):
    """An encoder that starts from `table`, a learnt vector for each node: (nodes, dim), users first."""

    table: nn.Parameter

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
