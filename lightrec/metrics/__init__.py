"""Metrics over top-K lists: the torchmetrics that every fit takes, and plugins for more."""

from lightrec.metrics.average_precision import MAP
from lightrec.metrics.base import Metric, RankedLists
from lightrec.metrics.beyond_accuracy import Gini, Novelty, TailShare
from lightrec.metrics.topk import CoverageAtK, HitRateAtK, MRRAtK, NDCGAtK, PrecisionAtK, RecallAtK

__all__ = [
    "MAP",
    "CoverageAtK",
    "Gini",
    "HitRateAtK",
    "MRRAtK",
    "Metric",
    "NDCGAtK",
    "Novelty",
    "PrecisionAtK",
    "RankedLists",
    "RecallAtK",
    "TailShare",
]
