"""Lists that hold only so many items of a kind."""

from collections import Counter
from collections.abc import Sequence

import torch
from torch import Tensor

from lightrec.ops.topk import top_k

# Each has every item's group, or -1 for none, and the most items of one group that a list may hold.
Caps = Sequence[tuple[Tensor, int]]


def capped_top_k(scores: Tensor, k: int, caps: Caps) -> tuple[Tensor, Tensor]:
    """As `top_k`, but passing over an item whose group is full. `scores` is overwritten."""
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
    while len(leaders := leaders[leaders >= 0]):
        for item, score, *groups in zip(
            leaders.tolist(), scores[leaders].tolist(), *(of[leaders].tolist() for of, _ in caps), strict=True
        ):
            if len(taken) < k and all(
                group < 0 or counts[cap, group] < caps[cap][1] for cap, group in enumerate(groups)
            ):
                taken[item] = score
                counts.update(enumerate(groups))
        if len(taken) == k:
            break
        scores[leaders] = -torch.inf
        for (cap, group), count in counts.items():
            if group >= 0 and count >= caps[cap][1]:
                scores.masked_fill_(caps[cap][0] == group, -torch.inf)
        leaders = top_k(scores[None], k)[0][0]
    return taken
