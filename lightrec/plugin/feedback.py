"""What each epoch measured, for plugins that adapt to it."""

from dataclasses import dataclass, field

Row = dict[str, float]


@dataclass
class Feedback:
    """`replayed` is another fit's `epochs`, which plugins then get in place of this fit's own."""

    epochs: list[Row] = field(default_factory=list)
    replayed: list[Row] | None = None
    pending: Row = field(default_factory=dict)  # of the epoch that is under way

    def before(self, epoch: int) -> list[Row]:
        """Copies, so that no plugin can change the record."""
        return list(map(dict, (self.epochs if self.replayed is None else self.replayed)[:epoch]))

    def close(self, epoch: int, row: Row) -> None:
        """A model may be trained again from epoch 0, and a checkpoint of the first release has no rows."""
        self.epochs = [*self.epochs[:epoch], *({} for _ in range(epoch - len(self.epochs))), row]
