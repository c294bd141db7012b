"""Losses: from the scores of positives and negatives to a number."""

from lightrec.losses.base import CosineLoss, Loss
from lightrec.losses.binary import Binary
from lightrec.losses.bpr import BPR
from lightrec.losses.bsl import BSL
from lightrec.losses.directau import DirectAU
from lightrec.losses.margin import Margin
from lightrec.losses.slatk import SLAtK
from lightrec.losses.softmax import FullSoftmax, SampledSoftmax
from lightrec.losses.triplet import Triplet
from lightrec.losses.ultragcn import UltraGCN

__all__ = [
    "BPR",
    "BSL",
    "Binary",
    "CosineLoss",
    "DirectAU",
    "FullSoftmax",
    "Loss",
    "Margin",
    "SLAtK",
    "SampledSoftmax",
    "Triplet",
    "UltraGCN",
]
