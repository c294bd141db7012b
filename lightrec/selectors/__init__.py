"""Selectors: curricula over the positives."""

from lightrec.selectors.base import Selector
from lightrec.selectors.difficulties import ByAge, ByDegree, ByLoss, ByTeacher

__all__ = ["ByAge", "ByDegree", "ByLoss", "ByTeacher", "Selector"]
