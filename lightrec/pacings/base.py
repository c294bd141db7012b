"""The pacing interface."""

from abc import abstractmethod

from lightrec.plugin import Plugin, Progress


class Pacing(Plugin):
    """How far a curriculum has moved from its first window to its last."""

    kind = "pacing"

    @abstractmethod
    def forward(self, progress: Progress) -> float:
        """A share from 0 to 1, which never falls and ends at exactly 1."""

    def is_settled(self, progress: Progress) -> bool:
        return self(progress) >= 1
