"""Metrics over top-K lists."""

from lightrec.metrics.topk import CoverageAtK, HitRateAtK, MRRAtK, NDCGAtK, PrecisionAtK, RecallAtK

__all__ = ["CoverageAtK", "HitRateAtK", "MRRAtK", "NDCGAtK", "PrecisionAtK", "RecallAtK"]
