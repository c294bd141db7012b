import torch

from lightrec.errors import require
from lightrec.models.closed_form import ClosedForm, Solution
from lightrec.ops import SparseMatrix
from lightrec.ops.similarity import pruned_rows
from lightrec.ranking import Query, Ranker
from lightrec.ranking.rankers import ItemToItemRanker
from lightrec.support.progress import tracked

_EVENTS_AT_ONCE = 2**22


class SequentialRules(ClosedForm):
    """What came soon after the user's latest items, in all histories (Ludewig and Jannach, 2018)."""

    def __init__(self, steps: int = 3, neighbours: int = 50) -> None:
        """
        Args:
            steps: An event counts for so many that follow it, by 1 over the distance. So many latest events are read.
            neighbours: How many followers are kept for each item.
        """
        super().__init__()
        require(min(steps, neighbours) > 0, "steps and neighbours must be 1 or more.")
        self.steps, self.neighbours = steps, neighbours

    def solve(self) -> Solution:
        histories, size = self.graph.histories, self.graph.num_items
        counts = histories.items.bincount(minlength=size)
        sizes = (counts.cumsum(0) // _EVENTS_AT_ONCE).unique_consecutive(return_counts=True)[1]
        gaps, rules = torch.arange(1, self.steps + 1, device=counts.device), None
        for end, length in tracked(list(zip(sizes.cumsum(0).tolist(), sizes.tolist(), strict=True))):
            places = ((histories.items >= end - length) & (histories.items < end)).nonzero()[:, 0]
            ends = histories.offsets[torch.searchsorted(histories.offsets, places, right=True)]
            event, gap = (places[:, None] + gaps < ends[:, None]).nonzero().T
            earlier, later = histories.items[places[event]], histories.items[places[event] + gaps[gap]]
            worth = 1 / (gaps[gap] * counts[earlier])
            followers = SparseMatrix.from_repeats(earlier - (end - length), later, (length, size), worth)
            followers = pruned_rows(followers, self.neighbours)
            rules = followers if rules is None else rules.above(followers)
        assert rules is not None
        return dict(rules.named_buffers())

    def ranker(self) -> Ranker:
        def inputs(query: Query) -> SparseMatrix:
            latest, shape = query.histories.latest(self.steps), (len(query), self.graph.num_items)
            return SparseMatrix.from_repeats(latest.users, latest.items, shape, 1 / (latest.steps_back + 1))

        return ItemToItemRanker(self.graph, self._sparse_solution(), inputs)
