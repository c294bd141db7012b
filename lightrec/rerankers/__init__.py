"""Rerankers: the second stage, which reorders the top of each list from the models' scores and the signals."""

from lightrec.rerankers.base import Reranker, Shortlists
from lightrec.rerankers.mlp import MLP

__all__ = ["MLP", "Reranker", "Shortlists"]
