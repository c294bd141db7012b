"""Losses: from the scores of positives and negatives to a number."""

from lightrec.losses.base import Loss
from lightrec.losses.binary import Binary
from lightrec.losses.bpr import BPR

__all__ = ["BPR", "Binary", "Loss"]
