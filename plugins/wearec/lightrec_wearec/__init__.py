"""A sequence encoder with filters in place of attention."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from lightrec import SequenceEncoder


class WEARec(SequenceEncoder):
    """Learnt Fourier and Haar wavelet filters over a user's latest items, after WEARec (Xu et al., 2025)."""

    def __init__(
        self, dim: int = 64, layers: int = 2, alpha: float = 0.2, dropout: float = 0.5, history_length: int = 50
    ) -> None:
        """
        Args:
            dim: The size of each vector.
            layers: The number of blocks.
            alpha: The share of the Fourier filter in each block. The wavelet filter has the rest.
            dropout: The share of the inputs, and of each sublayer's outputs, that training drops.
            history_length: How many of a user's latest events are read.
        """
        super().__init__(dim, history_length)
        blocks = (FilterBlock(dim, history_length, alpha, dropout) for _ in range(layers))
        self.network = nn.Sequential(nn.LayerNorm(dim), nn.Dropout(dropout), *blocks)

    def encode(self, vectors: Tensor) -> Tensor:
        return self.network(vectors)


class FilterBlock(nn.Module):
    """Filters each dimension of (m, n, dim) along the events, with no look at a later one."""

    def __init__(self, dim: int, length: int, alpha: float, dropout: float) -> None:
        super().__init__()
        self.alpha, self.dropout = alpha, nn.Dropout(dropout)
        self.response = nn.Parameter(1 / torch.arange(1.0, length + 1)[:, None].repeat(1, dim))  # by steps back
        self.gain = nn.Sequential(nn.Linear(dim, dim), nn.GELU(), nn.Linear(dim, dim))
        self.detail = nn.Parameter(torch.zeros(dim))
        self.feed_forward = nn.Sequential(nn.Linear(dim, 4 * dim), nn.GELU(), nn.Linear(4 * dim, dim))
        self.norms = nn.ModuleList([nn.LayerNorm(dim), nn.LayerNorm(dim)])

    def fourier(self, vectors: Tensor) -> Tensor:
        """Apply the learnt filter, with a gain that follows the mean of the events so far."""
        events = vectors.shape[1]
        size = 2 * events  # with this padding, the end does not wrap round to the start
        spectrum = torch.fft.rfft(vectors.float(), size, dim=1) * torch.fft.rfft(
            self.response[:events].float(), size, 0
        )
        means = vectors.cumsum(1) / torch.arange(1, events + 1, device=vectors.device)[:, None]
        return torch.fft.irfft(spectrum, size, dim=1)[:, :events].to(vectors.dtype) * (1 + self.gain(means))

    def haar(self, vectors: Tensor) -> Tensor:
        """Return each event's mean with the one before it, plus a learnt share of half their difference."""
        before = F.pad(vectors[:, :-1], (0, 0, 1, 0))
        return (vectors + before + self.detail * (vectors - before)) / 2

    def forward(self, vectors: Tensor) -> Tensor:
        filtered = self.alpha * self.fourier(vectors) + (1 - self.alpha) * self.haar(vectors)
        vectors = self.norms[0](vectors + self.dropout(filtered))
        return self.norms[1](vectors + self.dropout(self.feed_forward(vectors)))
