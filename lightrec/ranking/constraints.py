"""What may be listed. Constraints apply before the cut to K, so that lists stay full."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

from lightrec.data.histories import Histories
from lightrec.ops.topk import top_k

Caps = Sequence[tuple[Tensor, int]]


@dataclass(frozen=True, eq=False)
class Constraints:
    """What the lists of m users may hold.

    Attributes:
        hidden: The items that each user must not get, or None.
        allowed: True for the items that anyone may get, (items), or None for all.
        caps: Each is every item's groups, (items, n) and filled with -1, and the most of one that a list may hold.
        extra_items: How many items the ranker scores beyond the graph's.
    """

    hidden: Histories | None = None
    allowed: Tensor | None = None
    caps: Caps = ()
    extra_items: int = 0

    def replace(self, **changes: Any) -> "Constraints":
        """Return the constraints with these fields changed, in fewer calls than `dataclasses.replace` takes."""
        return Constraints(**vars(self) | changes)

    def hiding(self, more: Histories) -> "Constraints":
        """Return the constraints with these items hidden from the same m users too."""
        return self.replace(hidden=more if self.hidden is None else self.hidden.merged(more))

    def mask_(self, scores: Tensor) -> Tensor:
        """Set the scores (m, items) of hidden items and of those not allowed to minus infinity, in place."""
        if self.hidden is not None:
            scores[self.hidden.users, self.hidden.items] = -torch.inf
        return scores if self.allowed is None else scores.masked_fill_(~self.allowed, -torch.inf)


def capped_top_k(scores: Tensor, k: int, caps: Caps) -> tuple[Tensor, Tensor]:
    """Return the top k items and scores (m, k), passing over items of full groups. It overwrites the scores."""
    items, best = top_k(scores, k)
    for row, of_row in enumerate(scores if caps else ()):
        taken = _taken(of_row, items[row], caps)
        items[row], best[row] = -1, -torch.inf
        items[row, : len(taken)], best[row, : len(taken)] = (torch.tensor(list(of)) for of in (taken, taken.values()))
    return items, best


def _taken(scores: Tensor, leaders: Tensor, caps: Caps) -> dict[int, float]:
    """Return one user's capped list as scores by item, from the scores (items) and their uncapped top k."""
    taken: dict[int, float] = {}
    counts, k = Counter[tuple[int, int]](), len(leaders)
    tables = [of.view(len(of), -1) for of, _ in caps]
    while len(leaders := leaders[leaders >= 0]):  # each round fills the list, or a group whose items then all go
        filled = []
        for item, score, *rows in zip(
            leaders.tolist(), scores[leaders].tolist(), *(of[leaders].tolist() for of in tables), strict=True
        ):
            groups = [(cap, group) for cap, row in enumerate(rows) for group in row if group >= 0]
            if len(taken) < k and all(counts[cap, group] < caps[cap][1] for cap, group in groups):
                taken[item] = score
                counts.update(groups)
                filled += [(cap, group) for cap, group in groups if counts[cap, group] == caps[cap][1]]
        if len(taken) == k:
            break
        scores[leaders] = -torch.inf
        for cap, of in enumerate(tables):
            full = of.new_tensor([group for its_cap, group in filled if its_cap == cap])
            scores.masked_fill_(torch.isin(of, full).any(1), -torch.inf)
        leaders = top_k(scores[None], k)[0][0]
    return taken
