import torch
import torch.nn.functional as F
from torch import Tensor, nn

from lightrec.encoders.sequential.base import SequenceEncoder
from lightrec.errors import require
from lightrec.ops.elementwise import dropout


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
    ) -> None:
        """
        Args:
            dim: The size of each vector.
            layers: The number of self-attention blocks.
            heads: Attention heads in each block. They share dim.
            dropout: The share of the inputs, and of each sublayer's outputs, that training drops.
            history_length: How many of a user's latest events are read. Training cuts a longer history into pieces.
            init_std: The spread of the items' and the positions' initial normal values.
        """
        super().__init__(dim, history_length, init_std)
        require(layers >= 0, f"layers must be 0 or more, not {layers}.")
        require(heads > 0 and dim % heads == 0, f"heads must divide dim, which {heads} and {dim} do not.")
        require(0 <= dropout < 1, f"dropout must be from 0 to below 1, not {dropout}.")
        self.dropout = dropout
        self.positions = nn.Parameter(init_std * torch.randn(1, history_length, dim))
        self.input_norm, self.output_norm = nn.LayerNorm(dim), nn.LayerNorm(dim)
        self.blocks = nn.Sequential(*(_Block(dim, heads, dropout) for _ in range(layers)))

    def encode(self, vectors: Tensor) -> Tensor:
        vectors = self.input_norm(vectors + self.positions[:, : vectors.shape[1]])
        return self.output_norm(self.blocks(dropout(vectors, self.dropout * self.training)))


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
