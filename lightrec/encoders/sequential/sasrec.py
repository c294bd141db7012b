import torch
import torch.nn.functional as F
from torch import Tensor, nn

from lightrec.data.graph import Graph
from lightrec.data.histories import Histories
from lightrec.encoders.sequential.base import SequenceEncoder
from lightrec.errors import require
from lightrec.ops import SparseMatrix, propagate
from lightrec.ops.elementwise import dropout

_WINDOW = 5


class SASRec(SequenceEncoder):
    """Causal self-attention over a user's latest items and their positions (Kang and McAuley, 2018)."""

    def __init__(
        self,
        dim: int = 64,
        layers: int = 2,
        heads: int = 2,
        dropout: float = 0.3,
        history_length: int = 50,
        init_std: float = 0.02,
        smoothing: float = 0.0,
        types: bool = False,
    ) -> None:
        """
        Args:
            dim: The size of each vector.
            layers: The number of self-attention blocks.
            heads: Attention heads in each block. They share dim.
            dropout: The share of the inputs, and of each sublayer's outputs, that training drops.
            history_length: How many of a user's latest events are read. Training cuts a longer history into pieces.
            init_std: The spread of the items' and the positions' initial normal values.
            smoothing: How much an item's vector takes on from items that are near it in histories. It helps rare items.
            types: Whether to read the events of all types, each with a learnt vector for its type added to its item's.
        """
        super().__init__(dim, history_length, init_std, types)
        require(layers >= 0, f"layers must be 0 or more, not {layers}.")
        require(heads > 0 and dim % heads == 0, f"heads must divide dim, which {heads} and {dim} do not.")
        require(0 <= dropout < 1, f"dropout must be from 0 to below 1, not {dropout}.")
        require(smoothing >= 0, f"smoothing must be 0 or more, not {smoothing}.")
        self.dropout, self.smoothing = dropout, smoothing
        self.positions = nn.Parameter(init_std * torch.randn(1, history_length, dim))
        self.input_norm, self.output_norm = nn.LayerNorm(dim), nn.LayerNorm(dim)
        self.blocks = nn.Sequential(*(_Block(dim, heads, dropout) for _ in range(layers)))

    def setup(self, graph: Graph) -> None:
        super().setup(graph)
        if self.smoothing:
            self.neighbours = _neighbours(graph.histories, graph.num_items)

    def item_vectors(self) -> Tensor:
        if not self.smoothing:
            return self.table
        return self.table + self.smoothing * propagate(self.neighbours, self.table, transposed=self.neighbours)

    def encode(self, vectors: Tensor) -> Tensor:
        vectors = self.input_norm(vectors + self.positions[:, : vectors.shape[1]])
        return self.output_norm(self.blocks(dropout(vectors, self.dropout * self.training)))


def _neighbours(histories: Histories, num_items: int) -> SparseMatrix:
    """Two events of a user that are k steps apart link their items by 1 / k. Normalised symmetrically."""
    gaps = torch.arange(1, _WINDOW + 1, device=histories.items.device)
    earlier, gap = (histories.steps_back[:, None] >= gaps).nonzero().T
    pairs = histories.items[torch.stack([earlier, earlier + gaps[gap]])]
    (rows, columns), weights = torch.cat([pairs, pairs.flip(0)], dim=1), 1 / gaps[gap].repeat(2)
    scales = weights.new_zeros(num_items).index_add_(0, rows, weights).clamp(min=1).rsqrt()
    return SparseMatrix.from_repeats(rows, columns, (num_items, num_items), weights * scales[rows] * scales[columns])


class _Block(nn.Module):
    def __init__(self, dim: int, heads: int, dropout: float) -> None:
        super().__init__()
        self.heads, self.dropout = heads, dropout
        self.projections = nn.Sequential(nn.LayerNorm(dim), nn.Linear(dim, 3 * dim))
        self.merge = nn.Linear(dim, dim)
        self.feed_forward = nn.Sequential(nn.LayerNorm(dim), nn.Linear(dim, dim), nn.ReLU(), nn.Linear(dim, dim))

    def forward(self, vectors: Tensor) -> Tensor:
        share = self.dropout * self.training
        queries, keys, values = self.projections(vectors).unflatten(2, (3, self.heads, -1)).permute(2, 0, 3, 1, 4)
        attended = F.scaled_dot_product_attention(queries, keys, values, is_causal=True)
        vectors = vectors + dropout(self.merge(attended.transpose(1, 2).flatten(2)), share)
        return vectors + dropout(self.feed_forward(vectors), share)
