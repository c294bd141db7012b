"""Samplers: the negatives for a batch."""

from lightrec.samplers.adaptive import Adaptive
from lightrec.samplers.base import Sampler
from lightrec.samplers.curriculum import CuCo, Curriculum, Hacohen
from lightrec.samplers.distance_weighted import DistanceWeighted
from lightrec.samplers.dns import DNS
from lightrec.samplers.in_batch import InBatch
from lightrec.samplers.logged import Logged
from lightrec.samplers.miner import Miner
from lightrec.samplers.popularity import Popularity
from lightrec.samplers.semi_hard import SemiHard
from lightrec.samplers.shared_uniform import SharedUniform
from lightrec.samplers.uniform import Uniform

__all__ = [
    "DNS",
    "Adaptive",
    "CuCo",
    "Curriculum",
    "DistanceWeighted",
    "Hacohen",
    "InBatch",
    "Logged",
    "Miner",
    "Popularity",
    "Sampler",
    "SemiHard",
    "SharedUniform",
    "Uniform",
]
