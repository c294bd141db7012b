"""The optimiser and its learning-rate scheduler."""

import inspect
import math
from collections.abc import Callable
from typing import Any, Literal

import torch
from torch import nn, optim
from torch.optim.lr_scheduler import LambdaLR, LRScheduler, ReduceLROnPlateau

from lightrec.errors import require
from lightrec.plugin.factories import class_of, keywords_of

ShortName = Literal["adam", "adamw", "adagrad", "sgd"]
Schedule = Literal["constant", "linear", "cosine"]


def make_optimizer(factory: Any, model: nn.Module, undecayed: nn.Module, **settings: Any) -> optim.Optimizer:
    """A short name, a class or its partial gets those `settings` that it takes. Another function decides for itself.

    Args:
        undecayed: A part of `model` that takes no weight decay.
    """
    if isinstance(factory, str):
        factory = next(kind for name, kind in vars(optim).items() if name.lower() == factory and inspect.isclass(kind))
    if (kind := class_of(factory)) is None:
        return factory(model.parameters())
    takes = inspect.signature(kind).parameters
    require("weight_decay" in takes or not settings["weight_decay"], f"{kind.__name__} has no weight decay.")
    own = keywords_of(factory)
    if "betas" in own:
        del settings["betas"]
    if own.keys() & {"fused", "foreach", "differentiable"}:
        del settings["fused"]
    spared = dict.fromkeys(undecayed.parameters() if "weight_decay" in takes else ())
    groups: list[dict[str, Any]] = [{"params": [weight for weight in model.parameters() if weight not in spared]}]
    if spared:
        groups.append({"params": list(spared), "weight_decay": 0.0})
    optimizer = factory(groups, **{name: value for name, value in settings.items() if name in takes})
    require(
        "eps" not in optimizer.defaults or groups[0]["params"][0].dtype != torch.float16,
        f"In float16, {kind.__name__}'s squared gradients round to 0, and it divides by them. "
        "Use --trainer.precision 16-mixed, bf16-mixed or bf16-true.",
    )
    return optimizer


def scheduler_config(scheduler: LRScheduler, metric: str) -> dict[str, Any]:
    """As Lightning takes it. One that waits for a plateau watches `metric` in mode max, and else the loss."""
    if isinstance(scheduler, ReduceLROnPlateau):
        monitor = getattr(scheduler, "monitor", metric if scheduler.mode == "max" else "train/loss")
        return {"scheduler": scheduler, "monitor": monitor, "strict": False}  # a refit has no validation
    return {"scheduler": scheduler, "interval": "step" if isinstance(scheduler, Annealing) else "epoch"}


class Annealing(LambdaLR):
    """Falls to 0, step by step, by the end of the fit, wherever that now is."""

    def __init__(self, optimizer: optim.Optimizer, schedule: Schedule, total_steps: Callable[[], float]) -> None:
        super().__init__(optimizer, lambda step: lr_factor(schedule, step, total_steps()) if step else 1.0)

    def resume_at(self, step: int) -> None:
        """The stored rate was for the earlier end, and a resumed fit may have more epochs."""
        self.last_epoch = step
        for group, rate, factor in zip(self.optimizer.param_groups, self.base_lrs, self.lr_lambdas, strict=True):
            group["lr"] = rate * factor(step)


def lr_factor(schedule: Schedule, step: int, total_steps: float) -> float:
    """The share of the initial learning rate that a falling schedule gives this step."""
    done = step / total_steps if total_steps > 0 else 0.0
    return (1 + math.cos(math.pi * done)) / 2 if schedule == "cosine" else 1 - done
