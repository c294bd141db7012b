"""The learning rate and the size of the gradient, as curves."""

from typing import Any

import torch
from lightning.pytorch import Callback, Trainer
from torch.nn.utils import get_total_norm

from lightrec.training.sharding.strategy import ShardedStrategy

_STEPS_PER_EPOCH = 4  # a norm is a pass over every weight


class OptimizerMonitor(Callback):
    """Logs each epoch's first learning rate, and the mean norm of a few of its gradients before any clipping."""

    def __init__(self) -> None:
        self._norms: list[float] = []
        self._lr = 0.0

    def on_train_epoch_start(self, trainer: Trainer, model: Any) -> None:
        self._norms.clear()

    def on_before_optimizer_step(self, trainer: Trainer, model: Any, optimizer: torch.optim.Optimizer) -> None:
        if not self._norms:
            self._lr = float(optimizer.param_groups[0]["lr"])
        elif trainer.global_step % max(model.progress.steps_per_epoch // _STEPS_PER_EPOCH, 1):
            return
        gradients = [weight.grad for weight in model.parameters() if weight.grad is not None]
        strategy = trainer.strategy
        norm = float(strategy.gradient_norm() if isinstance(strategy, ShardedStrategy) else get_total_norm(gradients))
        scaler = getattr(trainer.precision_plugin, "scaler", None)
        if scaler is not None and optimizer.defaults.get("fused"):  # which unscales only within its own step
            norm /= scaler.get_scale()
        self._norms.append(norm)

    def on_train_epoch_end(self, trainer: Trainer, model: Any) -> None:
        if self._norms:
            model.log_dict({"optimizer/lr": self._lr, "optimizer/gradient_norm": sum(self._norms) / len(self._norms)})
