import torch
import torch.nn.functional as F
from torch import Tensor, nn

from lightrec.data.batches import Batch, Batches, BatchSource, SequenceBatch
from lightrec.data.graph import Graph
from lightrec.embeddings import BatchEmbeddings, Embeddings
from lightrec.encoders.base import Encoder
from lightrec.errors import require
from lightrec.ops import SparseMatrix, propagate
from lightrec.ranking.rankers import HistoryRanker, Ranker
from lightrec.step import Step


class MultVAE(Encoder):
    """A variational autoencoder of each user's set of items (Liang et al., 2018). Train it with FullSoftmax."""

    def __init__(
        self, hidden: int = 600, dim: int = 200, dropout: float = 0.5, beta: float = 0.2, warm_up: float = 20.0
    ) -> None:
        """
        Args:
            hidden: The width of the layer on each side of the latent one.
            dim: The width of the latent layer.
            dropout: The share of a user's items that training hides from the input.
            beta: The final weight of the KL divergence.
            warm_up: The epochs over which that weight rises from 0.
        """
        super().__init__()
        require(min(hidden, dim, warm_up) > 0 <= beta, "hidden, dim and warm_up must be above 0, and beta 0 or more.")
        require(0 <= dropout < 1, f"dropout must be from 0 to below 1, not {dropout}.")
        self.hidden, self.dropout, self.beta, self.warm_up = hidden, dropout, beta, warm_up
        self.bias = nn.Parameter(torch.zeros(1, hidden))
        self.to_latent, self.from_latent = nn.Linear(hidden, 2 * dim), nn.Linear(dim, hidden)

    def setup(self, graph: Graph) -> None:
        super().setup(graph)
        if len(getattr(self, "inputs", ())) != graph.num_items:
            self.inputs, self.outputs = (  # the last column of `outputs` is each item's bias
                nn.Parameter(nn.init.xavier_uniform_(torch.empty(graph.num_items, width)).to(graph.edges.device))
                for width in (self.hidden, self.hidden + 1)
            )

    def encode(self, history: SparseMatrix) -> tuple[Tensor, Tensor]:
        """Turn users' edges (m, items) into their vectors (m, hidden + 1) and their KL divergences (m)."""
        scales = history.row_lengths().float().rsqrt()[history.entries()[0]].to(self.inputs.dtype)
        inputs = history.with_values(F.dropout(scales, self.dropout, self.training))
        mean, log_variance = self.to_latent(torch.tanh(propagate(inputs, self.inputs) + self.bias)).chunk(2, dim=1)
        latent = mean + torch.randn_like(mean) * (log_variance / 2).exp() if self.training else mean
        divergences = (mean.square() + log_variance.exp() - log_variance - 1).sum(1) / 2
        return F.pad(torch.tanh(self.from_latent(latent)), (0, 1), value=1.0).to(self.outputs.dtype), divergences

    def batches(self, source: BatchSource) -> Batches:
        return source.users()

    def for_batch(self, batch: Batch | SequenceBatch) -> Embeddings:
        users = batch.users.unique()
        states, self._divergences = self.encode(self.graph.matrix.take_rows(users))
        return BatchEmbeddings(users, states, self.outputs, self.graph.num_users)

    def penalties(self, step: Step) -> dict[str, Tensor]:
        weight = self.beta * min(step.progress.epochs / self.warm_up, 1)
        return {"kl": weight * vars(self).pop("_divergences").sum() / len(step.users)}  # the loss is a mean over edges

    def ranker(self) -> Ranker:
        frozen, scorer = self.frozen(), self.partners.scorer
        assert scorer is not None

        def scores(history: SparseMatrix) -> Tensor:
            users = frozen.encode(history)[0]
            ranker = scorer.ranker(Embeddings(torch.cat([users, frozen.outputs]), len(users)))
            return ranker.scores(torch.arange(len(users), device=users.device), history)

        return HistoryRanker(scores)
