import torch
from torch import Tensor, nn

from lightrec.errors import require
from lightrec.feature_encoders.base import FeatureEncoder
from lightrec.ops import SparseMatrix, propagate
from lightrec.ops.elementwise import dropout


class FeatureSum(FeatureEncoder):
    """The weighted sum of a learnt vector for each feature, as in LightFM (Kula, 2015)."""

    def __init__(self, id_dropout: float = 0.3, dropout: float = 0.0) -> None:
        """
        Args:
            id_dropout: The share of the ids' rows that a step leaves out. With 1, features stand alone.
            dropout: The share of a row's features that a step leaves out.
        """
        super().__init__(id_dropout)
        require(0 <= dropout < 1, f"dropout must be from 0 to below 1, not {dropout}.")
        self.dropout = dropout

    def build(self, num_features: int, dim: int) -> nn.Module:
        return _WeightedSum(num_features, dim, self.dropout)


class FeatureMLP(FeatureSum):
    """That sum at another width, and then a layer of its own, so that features can interact."""

    def __init__(self, id_dropout: float = 0.3, dropout: float = 0.0, hidden: int = 128) -> None:
        """
        Args:
            id_dropout: The share of the ids' rows that a step leaves out. With 1, features stand alone.
            dropout: The share of a row's features that a step leaves out.
            hidden: The width of the sum.
        """
        super().__init__(id_dropout, dropout)
        require(hidden > 0, f"hidden must be 1 or more, not {hidden}.")
        self.hidden = hidden

    def build(self, num_features: int, dim: int) -> nn.Module:
        return nn.Sequential(
            super().build(num_features, self.hidden), nn.GELU(), nn.Linear(self.hidden, dim, bias=False)
        )


class _WeightedSum(nn.Module):
    def __init__(self, num_features: int, dim: int, dropout: float) -> None:
        super().__init__()
        self.weight, self.dropout = nn.Parameter(0.01 * torch.randn(num_features, dim)), dropout
        self._by_feature: tuple[SparseMatrix, SparseMatrix] | None = None

    def forward(self, features: SparseMatrix) -> Tensor:
        if not self.training:
            return propagate(features, self.weight)
        if self._by_feature is None or self._by_feature[0] is not features:  # sorting at every step would be slow
            self._by_feature = (
                features,
                features.with_values(torch.arange(len(features.values), device=self.weight.device)).transposed(),
            )
        values, places = dropout(features.values, self.dropout), self._by_feature[1].to(self.weight.device)
        return propagate(
            features.with_values(values), self.weight, places.with_values(values.index_select(0, places.values))
        )
