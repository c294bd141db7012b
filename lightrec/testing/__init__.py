"""Conformance suites, one for each kind of plugin. Inherit one in a pytest file:

class TestMyLoss(LossSuite):
    plugin = MyLoss
"""

from lightrec.testing.base import small_dataset
from lightrec.testing.kinds import (
    EncoderSuite,
    FeatureEncoderSuite,
    LossSuite,
    PacingSuite,
    SamplerSuite,
    ScorerSuite,
    SelectorSuite,
)
from lightrec.testing.metric import MetricSuite
from lightrec.testing.second_stage import RerankerSuite, SignalSuite

__all__ = [
    "EncoderSuite",
    "FeatureEncoderSuite",
    "LossSuite",
    "MetricSuite",
    "PacingSuite",
    "RerankerSuite",
    "SamplerSuite",
    "ScorerSuite",
    "SelectorSuite",
    "SignalSuite",
    "small_dataset",
]
