"""The one mechanism behind DNS and every curriculum: a window over difficulty ranks."""

import torch
from torch import Tensor

Window = tuple[float, float]

_ROUNDING = 1e-4  # so that 15/16 of 16 is rank 15, whatever floats make of it


def draw_in_window(
    difficulty: Tensor, valid: Tensor | None, window: tuple[float | Tensor, float], count: int
) -> Tensor:
    """Places in the pool, (B, count), drawn uniformly from a window over each row's `difficulty` (B, M).

    Among a row's m valid candidates, rank 0 is the easiest. The window (low, high) holds the ranks from
    floor(low m) to ceil(high m) - 1, and always at least one. Each row may have its own low, (B, 1).
    """
    rows, size = difficulty.shape
    if valid is None and window[0] * size + _ROUNDING >= size - 1:  # the hardest alone needs no sort
        return difficulty.argmax(1, keepdim=True).expand(-1, count)
    if valid is None:
        sizes = torch.full((1, 1), size, device=difficulty.device)
    else:
        sizes = valid.sum(1, keepdim=True).clamp(min=1)
        difficulty = difficulty.where(valid, torch.inf)
    first = torch.minimum((window[0] * sizes + _ROUNDING).floor().long(), sizes - 1)
    end = torch.maximum((window[1] * sizes - _ROUNDING).ceil().long(), first + 1)
    ranks = first + torch.randint(2**62, (rows, count), device=difficulty.device) % (end - first)
    return difficulty.argsort(dim=1, stable=True).gather(1, ranks)
