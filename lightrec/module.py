"""The one LightningModule. It names no concrete plugin."""

import inspect
import math
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Self

import torch
from lightning.pytorch import LightningModule
from lightning.pytorch.strategies import DDPStrategy
from torch import Tensor

from lightrec.data.batches import Batch
from lightrec.data.datamodule import InteractionData
from lightrec.data.dataset import Dataset, HeldOutPart
from lightrec.encoders.base import Choice, Encoder
from lightrec.errors import LightrecError, require
from lightrec.losses.base import Loss
from lightrec.losses.l2 import L2Kind, l2_penalty
from lightrec.metrics.evaluation import Evaluation
from lightrec.metrics.means import RunningMeans
from lightrec.metrics.negatives import NegativeDiagnostics
from lightrec.parts import Parts
from lightrec.plugin import Progress, registry
from lightrec.samplers.base import Sampler
from lightrec.scorers.base import Scorer
from lightrec.step import Step
from lightrec.storage import checkpoint
from lightrec.support.limits import LARGEST_K, require_memory
from lightrec.training.optimizer import OptimizerName, Schedule, lr_factor, make_optimizer


class Recommender(LightningModule):
    """Trains any combination of an encoder, a scorer, a loss and a sampler."""

    def __init__(
        self,
        encoder: Encoder,
        scorer: Scorer | None = None,
        loss: Loss | None = None,
        sampler: Sampler | None = None,
        *,
        ranking_scorer: Scorer | None = None,
        l2: float = 1e-4,
        l2_kind: L2Kind = "table",
        optimizer: OptimizerName = "adam",
        lr: float = 0.01,
        lr_schedule: Schedule = "constant",
        weight_decay: float = 0.0,
        beta2: float = 0.999,
        k: Sequence[int] = (10, 20),
    ) -> None:
        """
        Args:
            encoder: Gives users and items their vectors.
            scorer: Scores a pair of vectors in training.
            loss: Turns the scores of positives and negatives into the number to minimise.
            sampler: Gives each training edge its negatives.
            ranking_scorer: Scores pairs for evaluation and recommendations, if not the training scorer.
            l2: The strength of the penalty on the batch's rows.
            l2_kind: table (squared norms of the learnt rows), output (of the encoder's output) or unsquared.
            optimizer: The torch optimiser.
            lr: The initial learning rate.
            lr_schedule: Whether the learning rate stays, or falls to 0 by the last epoch, and how.
            weight_decay: The optimiser's own decay, on all parameters at every step.
            beta2: How slowly Adam forgets the size of past gradients. Lower it for a fit of few, large steps.
            k: The list lengths at which the metrics are taken.
        """
        super().__init__()
        require(lr > 0, f"model.lr must be above 0, not {lr}.")
        require(l2 >= 0 and weight_decay >= 0, "model.l2 and model.weight_decay must be 0 or more.")
        require(0 <= beta2 < 1, f"model.beta2 must be from 0 to below 1, not {beta2}.")
        require(
            k and 0 < min(k) <= max(k) <= LARGEST_K,
            f"model.k must list numbers from 1 to {LARGEST_K:,}, not {list(k)}.",
        )
        self.encoder, self.scorer, self.loss, self.sampler = encoder, scorer, loss, sampler
        self.ranking_scorer = ranking_scorer
        self.l2, self.l2_kind, self.k = l2, l2_kind, sorted(set(k))
        self.optimizer, self.lr, self.lr_schedule = optimizer, lr, lr_schedule
        self.weight_decay, self.beta2 = weight_decay, beta2
        self.dataset: Dataset | None = None
        self.choice: Choice = {}
        self._means = RunningMeans()

    @property
    def parts(self) -> Parts:
        return Parts(self.encoder, self.scorer, self.loss, self.sampler, self.ranking_scorer)

    @property
    def progress(self) -> Progress:
        steps_per_epoch = math.ceil(self.trainer.num_training_batches / self.trainer.accumulate_grad_batches)
        return Progress(self.global_step, steps_per_epoch)

    @property
    def hardness_counts(self) -> Tensor:
        """A histogram, over 0 to 1, of the hardness of a sample of this epoch's negatives."""
        return self._diagnostics.hardness_counts

    def bind(self, dataset: Dataset) -> None:
        """Build the model for this data. A model that is already built accepts only the same data."""
        if self.dataset is None:
            registry.describe(vars(self.parts))  # settings that cannot be saved should fail before training
            self.parts.setup(dataset.graph.train(self.training))  # an earlier model may have left it evaluating
            self.dataset = dataset
        require(
            self.dataset is dataset or self.dataset.matches(dataset),
            "This model was trained on other data: the ids, the split or the weights differ. Start a new run.",
        )

    def terms(self, step: Step) -> dict[str, Tensor]:
        """The named terms whose sum is minimised."""
        assert self.loss is not None
        terms = {"ranking": self.loss(step), **self.encoder.penalties(step)}
        if terms["ranking"].dim():
            shape = tuple(terms["ranking"].shape)
            raise LightrecError(f"{type(self.loss).__name__} must return one number, not a {shape} tensor.")
        if self.l2:
            terms["l2"] = self.l2 * l2_penalty(step, self.l2_kind)
        return terms

    # Training

    def setup(self, stage: str) -> None:
        self.bind(self._data.dataset)
        self._diagnostics = NegativeDiagnostics(self._data.dataset)
        if stage == "fit" and not len(self._data.val_dataloader()):
            self.trainer.limit_val_batches = 0
        if isinstance(self.trainer.strategy, DDPStrategy):  # each process has the graph, so it need never be sent
            self.trainer.strategy._ddp_kwargs.setdefault("broadcast_buffers", False)
        if stage == "fit" and not self.parts.learns:
            require(self.trainer.world_size == 1, "A model without parameters is fitted in one process. Use no DDP.")
            self.trainer.fit_loop.max_epochs = self.trainer.limit_train_batches = 1
            self.trainer.check_val_every_n_epoch = 1

    def configure_optimizers(self) -> Any:
        if not self.parts.learns:
            return None
        assert self.loss is not None
        weights = sum(weight.numel() for weight in self.parameters())
        gradients_and_adams_means = 3 * 4 * weights
        require_memory(gradients_and_adams_means, f"Training {weights:,} weights", "Lower dim.", self.device)
        return make_optimizer(self.optimizer, self, self.lr, self.weight_decay, self.beta2, undecayed=self.loss)

    def on_train_epoch_start(self) -> None:
        torch.manual_seed(self._data.epoch_seed("plugins"))
        self._means = RunningMeans()
        self.hardness_counts.zero_()
        for plugin in self.parts.plugins():
            plugin.start_epoch(self.progress)
        if self.global_rank:  # all processes draw the same for the epoch, and each its own for the steps
            torch.manual_seed(self._data.epoch_seed(f"process {self.global_rank}"))

    def training_step(self, batch: Batch, batch_index: int) -> Tensor | None:
        if not self.parts.learns:
            return None
        step = self.parts.step(batch, self.progress)
        terms = self.terms(step)
        loss = torch.stack(list(terms.values())).sum()
        if not loss.isfinite():
            values = ", ".join(f"{name} {term.item():g}" for name, term in terms.items())
            raise LightrecError(
                f"The loss became {loss.item()} at step {self.global_step + 1} ({values}). Try a lower --model.lr."
            )
        self._means.add({f"train/{name}": term for name, term in {"loss": loss, **terms}.items()})
        self._means.add(self._diagnostics(step, terms["ranking"], batch_index))
        return loss

    def on_before_optimizer_step(self, optimizer: torch.optim.Optimizer) -> None:
        # Set afresh, not kept in a scheduler's state, so that a resumed run follows its present settings.
        factor = lr_factor(self.lr_schedule, self.global_step, self.trainer.estimated_stepping_batches)
        for group in optimizer.param_groups:
            group["lr"] = self.lr * factor

    def on_train_epoch_end(self) -> None:
        if self.parts.learns:
            self.log_dict(self._means.compute())
            for plugin in self.parts.plugins():
                self._log(plugin.kind, plugin.report(self.progress))

    def on_fit_end(self) -> None:
        graph = self.to(self.trainer.strategy.root_device).encoder.graph
        users = self._data.val_dataloader().users.to(self.device)
        users = users[graph.user_degrees[users] > 0]  # the others get the popular items from any model
        if self.trainer.is_global_zero and (len(users) or not self.choice):  # a refit keeps what it was given
            held_out = self._data.dataset.matrix("validation").to(self.device)
            self.choice = self.eval().encoder.calibrate(users, held_out)
        self.choice = self.trainer.strategy.broadcast(self.choice)
        if self.choice:
            self.encoder.adopt(self.choice)
        self.train().cpu()  # as Lightning leaves it

    # Evaluation

    def on_validation_epoch_start(self) -> None:
        self._start_evaluation("validation")

    def on_test_epoch_start(self) -> None:
        self._start_evaluation("test")

    def validation_step(self, users: Tensor, batch_index: int) -> None:
        self._evaluation.update(users)

    def test_step(self, users: Tensor, batch_index: int) -> None:
        self._evaluation.update(users)

    def on_validation_epoch_end(self) -> None:
        self._end_evaluation("validation")

    def on_test_epoch_end(self) -> None:
        self._end_evaluation("test")

    def _start_evaluation(self, part: HeldOutPart) -> None:
        assert self.dataset is not None
        self._evaluation = Evaluation(self.parts.ranker(), self.dataset, part, self.k, shared=True)

    def _end_evaluation(self, part: HeldOutPart) -> None:
        self._log(part, self._evaluation.compute())
        del self._evaluation  # its vectors must not outlive the weights that made them

    # Checkpoints

    def on_save_checkpoint(self, contents: dict[str, Any]) -> None:
        assert self.dataset is not None
        names = [name for name in inspect.signature(Recommender).parameters if name not in vars(self.parts)]
        settings = {name: getattr(self, name) for name in names}
        contents[checkpoint.KEY] = checkpoint.section(self.parts, self.dataset, settings)

    def on_load_checkpoint(self, contents: dict[str, Any]) -> None:
        checkpoint.check_version(contents[checkpoint.KEY]["format_version"], "The checkpoint")
        self.bind(checkpoint.dataset_of(contents))

    @classmethod
    def load_from_checkpoint(cls, checkpoint_path: str | Path, **settings: Any) -> Self:  # type: ignore[override]
        """The model in a checkpoint or run folder, on the CPU. `settings` replace the saved ones, such as `lr`."""
        saved = checkpoint.restore(checkpoint_path)
        model = cls(**vars(saved.parts), **{**saved.settings, **settings})
        model.dataset = saved.dataset
        return model.train()

    @property
    def _data(self) -> InteractionData:
        data = getattr(self.trainer, "datamodule", None)
        if not isinstance(data, InteractionData):
            raise LightrecError("Give the trainer an InteractionData, as in trainer.fit(model, data).")
        return data

    def _log(self, prefix: str, figures: dict[str, float]) -> None:
        self.log_dict({f"{prefix}/{name}": float(value) for name, value in figures.items()}, batch_size=1)
