"""Sorting whole numbers. On a CPU, NumPy does that several times as fast as torch."""

import numpy as np
import torch
from torch import Tensor

_FEW = 512


def sorted_values(values: Tensor) -> Tensor:
    return torch.from_numpy(np.sort(values.numpy())) if values.is_cpu else values.sort().values


def stable_order(keys: Tensor) -> Tensor:
    """Return the stable argsort of whole numbers (n). Where they fit, each is sorted with its place in its low bits."""
    if not keys.is_cpu or len(keys) < _FEW:
        return keys.argsort(stable=True)
    bits, (least, most) = len(keys).bit_length(), map(int, keys.aminmax())
    if (most - least).bit_length() + bits > 63:
        return keys.argsort(stable=True)
    packed = keys.to(torch.int64, copy=True).sub_(least).bitwise_left_shift_(bits)
    packed.add_(torch.arange(len(keys), dtype=torch.int32 if bits < 32 else torch.int64, device="cpu")).numpy().sort()
    return packed.bitwise_and_(2**bits - 1)
