"""Pacings: how fast a curriculum moves."""

from lightrec.pacings.base import Pacing
from lightrec.pacings.smooth import Linear, Logarithmic, Polynomial
from lightrec.pacings.stepped import FixedExponential, SingleStep, VariedExponential

__all__ = ["FixedExponential", "Linear", "Logarithmic", "Pacing", "Polynomial", "SingleStep", "VariedExponential"]
