"""Whether two models really differ, from their values for the same users."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy import stats
from torch import Tensor

LEVEL = 0.05  # of significance


class Difference(NamedTuple):
    """A mean difference, its 95% confidence interval, and its two-sided p-value."""

    mean: float
    low: float
    high: float
    p: float


def paired_difference(values: Tensor, baseline: Tensor) -> Difference:
    """Student's paired t-test over users: both (users)."""
    differences = (values - baseline).cpu().double().numpy()
    mean = float(differences.mean())
    if len(differences) < 2:
        return Difference(mean, -1.0, 1.0, 1.0)
    if np.ptp(differences) < 1e-12:  # the t statistic would divide by zero
        return Difference(mean, mean, mean, min(2.0 ** (1 - len(differences)), 1) if mean else 1.0)  # the sign test
    test = stats.ttest_1samp(differences, 0)
    return Difference(mean, *map(float, test.confidence_interval()), p=float(test.pvalue))  # type: ignore[misc]


def holm(p_values: Sequence[float]) -> list[float]:
    """P-values corrected for being several, by Holm's method."""
    order = np.argsort(p_values)
    corrected = np.maximum.accumulate(np.take(p_values, order) * np.arange(len(order), 0, -1))
    return np.minimum(corrected, 1)[order.argsort()].tolist()
