from torch import Tensor

from lightrec.models.closed_form import Solution
from lightrec.models.neighbours import Neighbours
from lightrec.ops.similarity import largest_in_rows, sparse_product


class RP3beta(Neighbours):
    """Random walks from item to user to item, with popular targets damped (Paudel et al., 2016)."""

    def __init__(self, neighbours: int = 200, alpha: float = 0.6, beta: float = 0.1, normalize: bool = True) -> None:
        """
        Args:
            neighbours: How many weights are kept in each row, and then in each column.
            alpha: The power of each step's chance.
            beta: The power of the target's degree that divides its weight.
            normalize: Whether each item's weights are scaled to add up to 1.
        """
        super().__init__(neighbours)
        self.alpha, self.beta, self.normalize = alpha, beta, normalize

    def solve(self) -> Solution:
        graph, degrees = self.graph, self.graph.item_degrees.clamp(min=1).float()
        users, items = graph.edges
        to_users = graph.matrix.with_values(degrees[items] ** -self.alpha).transposed()
        to_items = graph.matrix.with_values(
            graph.user_degrees[users].float() ** -self.alpha * degrees[items] ** -self.beta
        )

        def walks(rows: Tensor) -> Tensor:
            return sparse_product(to_users.take_rows(rows), to_items).scatter_(1, rows[:, None], 0)

        weights = largest_in_rows(walks, graph.num_items, self.neighbours, degrees.device)
        if self.normalize:
            sums = weights.multiply(degrees.new_ones(graph.num_items, 1))[:, 0]
            weights = weights.with_values(weights.values / sums.repeat_interleave(weights.row_lengths()))
        columns = weights.transposed()

        def dense_columns(rows: Tensor) -> Tensor:
            return columns.take_rows(rows).dense()

        return self._stored(largest_in_rows(dense_columns, graph.num_items, self.neighbours, degrees.device))
