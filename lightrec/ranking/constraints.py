"""What may be listed. Constraints apply before the cut to K, so that lists stay full."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor

from lightrec.data.histories import Histories
from lightrec.ops.membership import EntrySet
from lightrec.ops.topk import top_k

Caps = Sequence[tuple[Tensor, int]]

_ABOVE_ANY_SCORE = 1e30


@dataclass(frozen=True, eq=False)
class Constraints:
    """What the lists of m users may hold.

    Attributes:
        hidden: The items that each user must not get, or None.
        allowed: True for the items that anyone may get, (items), or None for all.
        caps: Each is every item's groups, (items, n) and filled with -1, and the most of one that a list may hold.
        extra_items: How many items the ranker scores beyond the graph's.
        only: The items that alone each user may get, or None.
        most_repeats: The most items that a list may hold of those that its user has had, or None.
        boosts: What each item's probability is multiplied by, to rank it, (items), or None.
        pinned: The items that come first, in this order, where the other constraints allow them, or None.
    """

    hidden: Histories | None = None
    allowed: Tensor | None = None
    caps: Caps = ()
    extra_items: int = 0
    only: Histories | None = None
    most_repeats: int | None = None
    boosts: Tensor | None = None
    pinned: Tensor | None = None

    def replace(self, **changes: Any) -> "Constraints":
        """Return the constraints with these fields changed, in fewer calls than `dataclasses.replace` takes."""
        return Constraints(**vars(self) | changes)

    def hiding(self, more: Histories) -> "Constraints":
        """Return the constraints with these items hidden from the same m users too."""
        return self.replace(hidden=more if self.hidden is None else self.hidden.merged(more))

    def mask_(self, scores: Tensor) -> Tensor:
        """Set the scores (m, items) of hidden items and of those not allowed to minus infinity, in place."""
        if self.only is not None:
            pairs = self.only.users, self.only.items
            kept = scores[pairs]
            scores.fill_(-torch.inf).index_put_(pairs, kept)
        if self.hidden is not None:
            scores[self.hidden.users, self.hidden.items] = -torch.inf
        return scores if self.allowed is None else scores.masked_fill_(~self.allowed, -torch.inf)

    def allows(self, items: Tensor) -> Tensor:
        """Mark those of each user's items (m, n) that are allowed and not hidden. Item -1 is neither."""
        is_allowed = items >= 0 if self.allowed is None else self.allowed[items] & (items >= 0)
        users = torch.arange(len(items), device=items.device)[:, None]
        return is_allowed & ~self._are_hidden(users, items)

    def hides(self, pairs: Tensor) -> bool:
        """Say whether all these users' items (2, n) are hidden."""
        return bool(self._are_hidden(*pairs).all())

    def _are_hidden(self, users: Tensor, items: Tensor) -> Tensor:
        if self.hidden is None:
            return torch.zeros_like(items, dtype=torch.bool)
        if len(self.hidden) == 1 and items.is_cpu:  # a live service asks for one user
            return torch.from_numpy(np.isin(items.numpy(), self.hidden.items.numpy()))
        return EntrySet(torch.stack([self.hidden.users, self.hidden.items])).contains(users, items)

    @property
    def only_hide(self) -> bool:
        """Whether a list is simply the best of the items that are allowed and not hidden."""
        return not self.caps and all(of is None for of in (self.only, self.most_repeats, self.boosts, self.pinned))

    def keys(self, scores: Tensor) -> Tensor:
        """Return what to sort by in place of these scores (m, items): boosted, and with the pinned items highest."""
        if self.boosts is not None:
            scores = scores * self.boosts.to(scores.device)
        if self.pinned is not None:
            pinned = self.pinned.to(scores.device)
            heights = _ABOVE_ANY_SCORE * torch.arange(len(pinned), 0, -1, device=scores.device)
            scores = scores.float().index_copy(1, pinned, heights.expand(len(scores), -1))
        return scores


def limit_repeats_(keys: Tensor, had: Histories, most: int) -> None:
    """Hide all but the best so many of the items that each user has had, in these keys (m, items)."""
    pairs = had.users, had.items
    best, kept = top_k(torch.full_like(keys, -torch.inf).index_put_(pairs, keys[pairs]), most)
    keys[pairs] = -torch.inf
    rows, places = (best >= 0).nonzero().T
    keys[rows, best[rows, places]] = kept[rows, places].to(keys)


def sharing_a_group(groups: Tensor, items: Tensor) -> Tensor:
    """Mark the items that share a group with any of `items` (n), given each one's groups (items, g) or -1: (items)."""
    theirs = groups[items]
    return torch.isin(groups, theirs[theirs >= 0]).any(1)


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
