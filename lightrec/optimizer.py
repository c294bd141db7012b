"""The optimiser and its learning-rate scheduler."""

import inspect
import math
from typing import Any

import torch
from lightning.pytorch import Trainer
from lightning.pytorch.utilities.types import LRSchedulerConfig
from torch import nn, optim
from torch.optim.lr_scheduler import CyclicLR, LambdaLR, LRScheduler, OneCycleLR, ReduceLROnPlateau

from lightrec.errors import require
from lightrec.plugin.factories import Schedule, class_of, keywords_of


def make_optimizer(factory: Any, model: nn.Module, undecayed: nn.Module, **settings: Any) -> optim.Optimizer:
    """Build the optimiser. A name, a class or a partial gets the `settings` that it takes, and a function gets none.

    Args:
        undecayed: A part of `model` that takes no weight decay.
    """
    if isinstance(factory, str):
        factory = next(kind for name, kind in vars(optim).items() if name.lower() == factory and inspect.isclass(kind))
    if (kind := class_of(factory)) is None:
        return factory(model.parameters())
    require(kind is not optim.SparseAdam, "SparseAdam needs sparse gradients, and a table's are dense. Use Adam.")
    takes = inspect.signature(kind).parameters
    require("weight_decay" in takes or not settings["weight_decay"], f"{kind.__name__} has no weight decay.")
    own = keywords_of(factory)
    if "betas" in own:
        del settings["betas"]
    has_no_kernel = kind is optim.Adagrad and not next(model.parameters()).is_cpu
    if has_no_kernel or own.keys() & {"fused", "foreach", "differentiable"}:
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


def scheduler_config(scheduler: LRScheduler, metric: str, epochs: int | None) -> dict[str, Any]:
    """Describe a scheduler for Lightning. A plateau scheduler watches `metric` in mode max, and else the loss."""
    if isinstance(scheduler, ReduceLROnPlateau):
        monitor = getattr(scheduler, "monitor", metric if scheduler.mode == "max" else "train/loss")
        return {"scheduler": scheduler, "monitor": monitor, "strict": False}  # a refit has no validation
    is_long_cycle = isinstance(scheduler, OneCycleLR) and scheduler.total_steps > (epochs or 0) + 1
    return {"scheduler": scheduler, "interval": "step" if is_long_cycle or isinstance(scheduler, CyclicLR) else "epoch"}


class Annealing(LambdaLR):
    """Falls to 0, step by step, by the end of the fit, wherever that now is."""

    def __init__(self, optimizer: optim.Optimizer, schedule: Schedule, total_steps: float) -> None:
        super().__init__(optimizer, lambda step: lr_factor(schedule, step, total_steps))


def anneal(trainer: Trainer, schedule: Schedule) -> None:
    """Add a falling schedule, unless the fit has a scheduler already. A subclass may have made the optimiser."""
    if schedule != "constant" and trainer.optimizers and not trainer.lr_scheduler_configs:
        scheduler = Annealing(trainer.optimizers[0], schedule, trainer.estimated_stepping_batches)
        trainer.lr_scheduler_configs.append(LRSchedulerConfig(scheduler, interval="step"))


def restart_rates(trainer: Trainer, lr: float | None = None) -> None:
    """Set the learning rates from a new initial one, or else for the fit's end, which a resume may have moved."""
    groups = [group for optimizer in trainer.optimizers for group in optimizer.param_groups]
    for group in groups if lr is not None else ():
        group["lr"] = lr
    for scheduler in (config.scheduler for config in trainer.lr_scheduler_configs):
        if isinstance(scheduler, Annealing) and "swa_lr" not in groups[0]:  # or SWA has taken over
            scheduler.last_epoch = trainer.global_step
            scheduler.base_lrs = scheduler.base_lrs if lr is None else [lr] * len(groups)
            for group, rate, factor in zip(groups, scheduler.base_lrs, scheduler.lr_lambdas, strict=False):
                group["lr"] = rate * factor(trainer.global_step)


def lr_factor(schedule: Schedule, step: int, total_steps: float) -> float:
    """Return the share of the initial learning rate that a falling schedule gives this step."""
    done = step / total_steps if total_steps > 0 else 0.0
    return (1 + math.cos(math.pi * done)) / 2 if schedule == "cosine" else 1 - done
