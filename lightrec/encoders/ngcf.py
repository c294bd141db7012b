import torch
import torch.nn.functional as F
from torch import Tensor, nn

from lightrec.data.graph import Graph
from lightrec.embeddings import Combination, Embeddings
from lightrec.encoders.base import TableEncoder
from lightrec.errors import require
from lightrec.ops import SparseMatrix, elementwise, propagate
from lightrec.plugin import Progress

_SLOPE = 0.2


class NGCF(TableEncoder):
    """Neural graph collaborative filtering, as its authors' code has it (Wang et al., 2019)."""

    def __init__(
        self,
        dim: int = 64,
        layers: int = 3,
        combination: Combination = "concat",
        normalize: bool = True,
        dropout: float = 0.1,
        edge_dropout: float = 0.0,
        init_std: float | None = None,
        xavier_biases: bool = False,
    ) -> None:
        """
        Args:
            dim: The size of each layer's vectors.
            layers: The number of graph layers.
            combination: The final vector: concat (the paper), last (the textbook form) or mean.
            normalize: Whether each layer's output is scaled to length 1 before the layers are combined.
            dropout: The share of each layer's output that is dropped in training.
            edge_dropout: The share of messages dropped in training, drawn once per epoch ("node dropout").
            init_std: The spread of the table's initial normal values, or null for Xavier's uniform ones.
            xavier_biases: Start the biases as the authors' code does, within 0.304 at dim 64, not torch's 0.125.
        """
        super().__init__(dim, init_std)
        require(layers >= 0, f"layers must be 0 or more, not {layers}.")
        require(0 <= dropout < 1 and 0 <= edge_dropout < 1, "dropout and edge_dropout must be from 0 to below 1.")
        self.combination, self.normalize, self.edge_dropout = combination, normalize, edge_dropout
        self.convolutions = nn.ModuleList(_Convolution(dim, dropout, xavier_biases) for _ in range(layers))

    def setup(self, graph: Graph) -> None:
        super().setup(graph)
        loops = torch.arange(graph.num_nodes, device=graph.edges.device).expand(2, -1)
        rows, columns = torch.cat([graph.edge_index(), loops], dim=1)
        shape = (graph.num_nodes, graph.num_nodes)
        self.averaging = SparseMatrix.from_entries(rows, columns, shape, 1 / rows.bincount()[rows])
        self._train_on(self.averaging)

    def start_epoch(self, progress: Progress) -> None:
        if self.edge_dropout:
            self._train_on(self.averaging.with_values(F.dropout(self.averaging.values, self.edge_dropout)))

    def forward(self) -> Embeddings:
        matrix, transposed = (
            (self.dropped_out, self.dropped_out_transposed) if self.training else (self.averaging, None)
        )
        vectors: Tensor = self.table
        layers = [vectors]
        for convolution in self.convolutions:
            vectors = convolution(vectors, propagate(matrix, vectors, transposed))
            layers.append(elementwise.unit(vectors) if self.normalize else vectors)
        return Embeddings.from_layers(layers, self.graph.num_users, combination=self.combination)

    def _train_on(self, matrix: SparseMatrix) -> None:
        self.dropped_out, self.dropped_out_transposed = matrix, matrix.transposed()


class _Convolution(nn.Module):
    def __init__(self, dim: int, dropout: float, xavier_biases: bool) -> None:
        super().__init__()
        self.plain, self.interaction = nn.Linear(dim, dim), nn.Linear(dim, dim)
        for layer in (self.plain, self.interaction):
            nn.init.xavier_uniform_(layer.weight)
            if xavier_biases:
                nn.init.xavier_uniform_(layer.bias[None])
        self.dropout = dropout

    def forward(self, vectors: Tensor, neighbourhood: Tensor) -> Tensor:
        plain = F.leaky_relu_(self.plain(neighbourhood), _SLOPE)
        interaction = F.leaky_relu_(self.interaction(neighbourhood * vectors), _SLOPE)
        return elementwise.dropout(plain + interaction, self.dropout if self.training else 0)
