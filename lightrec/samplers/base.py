"""The sampler interface."""

from abc import abstractmethod

from lightrec.plugin import Plugin
from lightrec.step import Negatives, Request


class Sampler(Plugin):
    """Gives each training edge its negatives, with torch's own random numbers, which are seeded per epoch."""

    kind = "sampler"

    @abstractmethod
    def forward(self, request: Request) -> Negatives:
        """Negatives for the request's rows. None may be a training positive, unless marked as not valid."""
