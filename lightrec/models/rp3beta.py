import torch

from lightrec.errors import require
from lightrec.models.closed_form import Solution
from lightrec.models.neighbours import Neighbours
from lightrec.ops.similarity import pruned_product, pruned_rows


class RP3beta(Neighbours):
    """Random walks from item to user to item, with popular targets damped (Paudel et al., 2016)."""

    def __init__(
        self,
        neighbours: int = 200,
        alpha: float = 0.6,
        beta: float = 0.1,
        normalize: bool = True,
        history_length: int | None = None,
    ) -> None:
        """
        Args:
            neighbours: How many weights are kept in each row, and then in each column.
            alpha: The power of each step's chance.
            beta: The power of the target's degree that divides its weight.
            normalize: Whether each item's weights are scaled to add up to 1.
            history_length: A walk goes on to a sample of at most so many of a user's items, or with null, to all.
        """
        super().__init__(neighbours)
        require(history_length is None or history_length > 0, "history_length must be 1 or more.")
        self.alpha, self.beta, self.normalize, self.history_length = alpha, beta, normalize, history_length

    def solve(self) -> Solution:
        matrix, degrees = self.graph.matrix, self.graph.item_degrees.clamp(min=1).float()
        to_users = matrix.transposed()
        to_users = to_users.with_values((degrees**-self.alpha).repeat_interleave(to_users.offsets.diff()))
        chances = (self.graph.user_degrees.float() ** -self.alpha).repeat_interleave(matrix.offsets.diff())
        to_items = matrix.with_values(chances.mul_((degrees**-self.beta).index_select(0, matrix.columns)))
        if self.history_length is not None:
            with torch.random.fork_rng(devices=[]):
                torch.manual_seed(0)
                to_items = to_items.sample_rows(self.history_length)
        weights = pruned_product(to_users, to_items, self.neighbours, diagonal=False)
        del to_users, to_items, chances
        if self.normalize:
            sums = weights.multiply(degrees.new_ones(len(degrees), 1))[:, 0]
            weights = weights.with_values(weights.values / sums.repeat_interleave(weights.offsets.diff()))
        return self._stored(pruned_rows(weights.transposed(), self.neighbours))
