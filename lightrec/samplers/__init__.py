"""Samplers: the negatives for a batch."""

from lightrec.samplers.base import Sampler
from lightrec.samplers.uniform import Uniform

__all__ = ["Sampler", "Uniform"]
