"""Double precision, where a device has it."""

import torch
from torch import Tensor


def precise(values: Tensor) -> Tensor:
    """In float64, or in float32 on Apple's MPS, which has nothing wider."""
    return values.to(torch.float64 if has_float64(values.device) else torch.float32)


def has_float64(device: torch.device) -> bool:
    return device.type != "mps"
