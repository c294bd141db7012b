"""Scorers: from a user vector and an item vector to a number."""

from lightrec.scorers.base import Scorer
from lightrec.scorers.cosine import Cosine, CosineDegree
from lightrec.scorers.dot import Dot

__all__ = ["Cosine", "CosineDegree", "Dot", "Scorer"]
