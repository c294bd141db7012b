"""Lists that hold only so many items of a kind."""

from collections import Counter
from collections.abc import Sequence

import torch
from torch import Tensor

from lightrec.ops.topk import top_k

# Each has every item's group (items) or groups (items, n), with -1 for none, and the most items of one group in a list.
Caps = Sequence[tuple[Tensor, int]]


def capped_top_k(scores: Tensor, k: int, caps: Caps) -> tuple[Tensor, Tensor]:
    """As `top_k`, but passing over an item that has a full group. `scores` is overwritten."""
    items, best = top_k(scores, k)
    for row, of_row in enumerate(scores if caps else ()):
        taken = _taken(of_row, items[row], caps)
        items[row], best[row] = -1, -torch.inf
        items[row, : len(taken)], best[row, : len(taken)] = (torch.tensor(list(of)) for of in (taken, taken.values()))
    return items, best


def _taken(scores: Tensor, leaders: Tensor, caps: Caps) -> dict[int, float]:
    """Each round fills the list or a group, whose other items then go at once, however many they are."""
    taken: dict[int, float] = {}
    counts, k = Counter[tuple[int, int]](), len(leaders)
    tables = [of.view(len(of), -1) for of, _ in caps]
    while len(leaders := leaders[leaders >= 0]):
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
