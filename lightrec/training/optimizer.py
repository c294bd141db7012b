"""The optimiser and its learning-rate schedule."""

import math
from collections.abc import Callable
from typing import Any, Literal

from torch import nn, optim

OptimizerName = Literal["adam", "adamw", "adagrad", "sgd"]
Schedule = Literal["constant", "linear", "cosine"]

_OPTIMIZERS: dict[OptimizerName, Callable[..., optim.Optimizer]] = {
    "adam": optim.Adam,
    "adamw": optim.AdamW,
    "adagrad": optim.Adagrad,
    "sgd": optim.SGD,
}
_SCHEDULES: dict[Schedule, Callable[[float], float]] = {
    "constant": lambda done: 1.0,
    "linear": lambda done: 1 - done,
    "cosine": lambda done: (1 + math.cos(math.pi * done)) / 2,
}


def make_optimizer(
    name: OptimizerName, model: nn.Module, lr: float, weight_decay: float, beta2: float, undecayed: nn.Module
) -> optim.Optimizer:
    """Fused, which makes one pass over a table instead of several. `undecayed` is a part of `model`."""
    spared = dict.fromkeys(undecayed.parameters())
    groups: list[dict[str, Any]] = [{"params": [weight for weight in model.parameters() if weight not in spared]}]
    if spared:
        groups.append({"params": list(spared), "weight_decay": 0.0})
    betas = {"betas": (0.9, beta2)} if name in ("adam", "adamw") else {}
    return _OPTIMIZERS[name](groups, lr=lr, weight_decay=weight_decay, fused=True, **betas)


def lr_factor(schedule: Schedule, step: int, total_steps: float) -> float:
    """The share of the initial learning rate that applies at this step."""
    return _SCHEDULES[schedule](step / total_steps if total_steps > 0 else 0.0)
