"""What torch has too, in fewer passes over a whole table."""

import math
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

_LEVELS = 2**16


def unit(vectors: Tensor) -> Tensor:
    """Each of `vectors` (..., d) scaled to length 1, with gradients. A zero vector stays zero."""
    return _Unit.apply(vectors)


def dropout(values: Tensor, share: float) -> Tensor:
    """As `F.dropout` in training, with `share` rounded to a 65,536th."""
    if not values.is_cpu or not share:
        return F.dropout(values, share)
    # The CPU's generator runs on one thread, so cut four numbers from each that it gives.
    words = torch.empty(math.ceil(values.numel() / 4), dtype=torch.int64).random_(-(2**63), None)
    dropped = min(round(share * _LEVELS), _LEVELS - 1)
    kept = words.view(torch.int16)[: values.numel()].view_as(values) >= dropped - _LEVELS // 2
    return values * kept.view(torch.uint8).to(values.dtype).mul_(_LEVELS / (_LEVELS - dropped))


class _Unit(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, vectors: Tensor) -> Tensor:
        scales = torch.linalg.vector_norm(vectors, dim=-1, keepdim=True).clamp_(min=1e-12).reciprocal_()
        units = vectors * scales
        ctx.save_for_backward(units, scales)
        return units

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> Tensor:
        units, scales = ctx.saved_tensors
        along = (gradient * units).sum(-1, keepdim=True)
        return torch.addcmul(gradient, units, along.neg_()).mul_(scales)
