"""Feature encoders, which make features an input of any encoder that has a table."""

from lightrec.feature_encoders.base import FeatureEncoder
from lightrec.feature_encoders.layers import FeatureMLP, FeatureSum

__all__ = ["FeatureEncoder", "FeatureMLP", "FeatureSum"]
