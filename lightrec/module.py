"""The one LightningModule. It names no concrete plugin."""

import inspect
import math
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, Self

import polars as pl
import torch
from lightning.pytorch import LightningModule
from lightning.pytorch.cli import LRSchedulerCallable, OptimizerCallable
from torch import Tensor

from lightrec.data.batches import Batch, SequenceBatch
from lightrec.data.datamodule import InteractionData
from lightrec.data.dataset import Dataset
from lightrec.data.events import HeldOutPart
from lightrec.errors import LightrecError, require
from lightrec.feature_encoders.base import FeatureEncoder
from lightrec.losses.base import Loss
from lightrec.losses.l2 import L2Kind, l2_penalty
from lightrec.metrics.base import Metric
from lightrec.metrics.evaluation import Evaluation, check_labels
from lightrec.metrics.loss_curves import LossCurves
from lightrec.metrics.negatives import NegativeDiagnostics
from lightrec.models.base import Model
from lightrec.ops.allocator import release_freed_memory
from lightrec.ops.eager import eager
from lightrec.optimizer import anneal, make_optimizer, restart_rates, scheduler_config
from lightrec.parts import PART_NAMES, Parts
from lightrec.plugin import Progress, registry
from lightrec.plugin.calibrated import choices_in, load_choices
from lightrec.plugin.factories import Schedule, ShortName, keywords_of, without_keywords
from lightrec.plugin.feedback import Feedback
from lightrec.plugin.initialisation import discarded_weights
from lightrec.plugin.settings import RecordsSettings
from lightrec.ranking.accuracy import Accuracy
from lightrec.ranking.fallback import Fallback
from lightrec.ranking.validation import FitSummary, Validation
from lightrec.rerankers.base import Reranker
from lightrec.samplers.base import Sampler
from lightrec.scorers.base import Scorer
from lightrec.selectors.base import Selector
from lightrec.serving.predictor import Predictor
from lightrec.serving.request import ListRequest
from lightrec.signals import Signal, signals_for
from lightrec.step import Step
from lightrec.storage import checkpoint
from lightrec.storage.hyperparameters import constructor_arguments, plain_settings
from lightrec.storage.migrations import migrated_checkpoint
from lightrec.support.limits import LARGEST_K, require_memory


class Recommender(RecordsSettings, LightningModule):
    """Trains any combination of an encoder, a scorer, a loss and a sampler.

    Attributes:
        metric: What settings are chosen by. It is Recall at the largest `k`, unless a run's monitor replaces it.
        automatic_calibration: Whether `Trainer.fit` ends by calling `calibrate`.
        summary: What `calibrate` had to tell.
    """

    def __init__(
        self,
        encoder: Model,
        scorer: Scorer | None = None,
        loss: Loss | None = None,
        sampler: Sampler | None = None,
        *,
        ranking_scorer: Scorer | None = None,
        selector: Selector | None = None,
        feature_encoder: FeatureEncoder | None = None,
        reranker: Reranker | None = None,
        signals: Sequence[Signal] | None = None,
        l2: float = 1e-4,
        l2_kind: L2Kind = "table",
        optimizer: ShortName | OptimizerCallable = "adam",
        lr: float = 0.01,
        lr_schedule: Schedule = "constant",
        lr_scheduler: LRSchedulerCallable | None = None,
        weight_decay: float = 0.0,
        beta2: float = 0.999,
        k: Sequence[int] = (10, 20),
        extra_metrics: Sequence[Metric] = (),
    ) -> None:
        """
        Args:
            encoder: The model: an encoder that gives users and items their vectors, a solved model, or an ensemble.
            scorer: Scores a pair of vectors in training.
            loss: Turns the scores of positives and negatives into the number to minimise.
            sampler: Gives each training edge its negatives. It is left out if the loss uses none.
            ranking_scorer: Scores pairs for evaluation and recommendations, if not the training scorer.
            selector: A curriculum over the positives: it chooses which of a batch's edges are trained on.
            feature_encoder: Makes the features of data.items_path and data.users_path an input of the encoder.
            reranker: A second stage, which learns from validation edges to reorder the top of each list.
            signals: What the reranker is told about each user and candidate, or null for the built-in ones.
            l2: The strength of the penalty on the batch's rows.
            l2_kind: table (squared norms of the learnt rows), output (of the encoder's output) or unsquared.
            optimizer: adam, adamw, adagrad, sgd, or any torch optimiser's class. Its own lr and weight_decay, if
                given, stand for those below.
            lr: The initial learning rate.
            lr_schedule: Whether the learning rate stays, or falls to 0 by the last epoch, and how.
            lr_scheduler: In place of lr_schedule, any torch scheduler's class. It steps once an epoch.
            weight_decay: The optimiser's own decay, on all parameters at every step.
            beta2: How slowly Adam forgets the size of past gradients. Lower it for a fit of few, large steps.
            k: The list lengths at which the metrics are taken.
            extra_metrics: To take beside the usual ones, such as [MAP, Novelty, Gini, TailShare].
        """
        super().__init__()
        own = keywords_of(optimizer)
        lr, weight_decay = own.get("lr", lr), own.get("weight_decay", weight_decay)
        optimizer = without_keywords(optimizer, "lr", "weight_decay")
        require(lr_scheduler is None or lr_schedule == "constant", "With a scheduler, set model.lr_schedule constant.")
        require(lr > 0, f"model.lr must be above 0, not {lr}.")
        require(l2 >= 0 and weight_decay >= 0, "model.l2 and model.weight_decay must be 0 or more.")
        require(0 <= beta2 < 1, f"model.beta2 must be from 0 to below 1, not {beta2}.")
        require(
            k and 0 < min(k) <= max(k) <= LARGEST_K,
            f"model.k must list numbers from 1 to {LARGEST_K:,}, not {list(k)}.",
        )
        check_labels(extra_metrics)
        self.encoder, self.scorer, self.loss = encoder, scorer, loss
        self.sampler = sampler if loss is None or loss.uses_negatives else None
        self.ranking_scorer, self.selector, self.extra_metrics = ranking_scorer, selector, list(extra_metrics)
        self.feature_encoder, self.reranker, self.signals = feature_encoder, reranker, signals_for(reranker, signals)
        self.l2, self.l2_kind, self.k = l2, l2_kind, sorted(set(k))
        self.optimizer, self.lr, self.lr_schedule = optimizer, lr, lr_schedule
        self.lr_scheduler, self.weight_decay, self.beta2 = lr_scheduler, weight_decay, beta2
        self.dataset: Dataset | None = None
        self.fallback: Fallback | None = None
        self.metric, self.automatic_calibration = Accuracy("recall", self.k[-1]), True
        self.summary: FitSummary = {}
        self.feedback = Feedback()
        self._curves = LossCurves()
        self._lr_in_force = lr
        self._epoch_start = (0, 0)  # the current epoch, and the step at which it began
        self.save_hyperparameters(plain_settings({**self._settings, **self.parts.by_name(), **self._own_settings()}))

    @property
    def parts(self) -> Parts:
        return Parts(**{name: getattr(self, name) for name in PART_NAMES}, fallback=self.fallback or Fallback())

    @property
    @eager
    def progress(self) -> Progress:
        steps_per_epoch = math.ceil(self.trainer.num_training_batches / self.trainer.accumulate_grad_batches)
        epoch, step = self._epoch_start
        return Progress(self.global_step, steps_per_epoch, extra_steps=step - epoch * steps_per_epoch)

    @property
    def hardness_counts(self) -> Tensor:
        """A histogram, over 0 to 1, of the hardness of a sample of this epoch's negatives."""
        return self._diagnostics.hardness_counts

    def bind(self, dataset: Dataset) -> None:
        """Build the model for this data. A model that is already built accepts only the same data."""
        require(
            self.dataset is None or self.dataset is dataset or self.dataset.matches(dataset),
            "This model was trained on other data: the ids, split, weights or features differ. Start a new run.",
        )
        if self.dataset is None or not all(hasattr(plugin, "graph") for plugin in self.parts.plugins()):
            registry.describe([self.parts.by_name(), self.extra_metrics])  # what cannot be saved should fail early
            dataset = self.dataset or dataset
            self.parts.setup(dataset.graph.train(self.training))  # an earlier model may have left it evaluating
            self.dataset, self.fallback = dataset, self.fallback or Fallback.chosen(dataset, self.metric)

    def calibrate(self, users: Tensor | None = None) -> None:
        """Choose whatever is not learnt, on the validation edges of these users (m) or of all, and solve the rest."""
        assert self.dataset is not None
        parts, was_training = self.parts, self.training
        self.summary = self.eval().parts.calibrate(Validation.of(self.dataset, self.metric, parts.fallback, users))
        parts.solve()
        self.train(was_training)

    def repeat(self, earlier: "Recommender") -> None:
        """Prepare to refit a model like this one: keep what it chose, and give the plugins its epochs' feedback."""
        load_choices(self, choices_in(earlier))
        self.fallback, self.feedback.replayed = earlier.fallback, earlier.feedback.epochs

    def terms(self, step: Step) -> dict[str, Tensor]:
        """Return the named terms whose sum is minimised."""
        assert self.loss is not None
        terms = {"ranking": self.loss(step), **self.encoder.trainee().penalties(step)}
        if terms["ranking"].dim():
            shape = tuple(terms["ranking"].shape)
            raise LightrecError(f"{type(self.loss).__name__} must return one number, not a {shape} tensor.")
        if self.l2:
            terms["l2"] = self.l2 * step.negatives.l2_scale * l2_penalty(step, self.l2_kind)
        return terms

    def named_buffers(self, *args: Any, **kwargs: Any) -> Iterator[tuple[str, Tensor]]:
        """Yield the buffers that checkpoints hold. The rest come from the graph, and must not be averaged or sent."""
        saved = set(map(id, self.state_dict(keep_vars=True).values()))
        return ((name, buffer) for name, buffer in super().named_buffers(*args, **kwargs) if id(buffer) in saved)

    # Training

    def setup(self, stage: str) -> None:
        self.bind(self._data.dataset)
        self._diagnostics = NegativeDiagnostics(self._data.dataset)
        if stage == "fit" and self.trainer.world_size > 1 and not self.parts.learns:
            self._for_ddp = torch.nn.Parameter(torch.zeros(()))  # which wraps no module without a weight to train

    def configure_optimizers(self) -> Any:
        if not self.parts.learns:
            return None
        assert self.loss is not None
        weights = sum(weight.numel() for weight in self.parameters() if weight.requires_grad)
        gradients_and_adams_means = 3 * 4 * weights
        require_memory(gradients_and_adams_means, f"Training {weights:,} weights", "Lower dim.", self.device)
        settings = {"lr": self.lr, "weight_decay": self.weight_decay, "betas": (0.9, self.beta2)}
        optimizer = make_optimizer(self.optimizer, self, undecayed=self.loss, fused=self._may_fuse, **settings)
        if self.lr_scheduler is None:
            return optimizer
        metric = f"validation/recall@{self.k[-1]}"
        scheduler = scheduler_config(self.lr_scheduler(optimizer), metric, self.trainer.max_epochs)
        return {"optimizer": optimizer, "lr_scheduler": scheduler}

    def on_fit_start(self) -> None:
        self._parameters.pop("_for_ddp", None)
        anneal(self.trainer, self.lr_schedule)
        if self.trainer.ckpt_path is None:
            self._lr_in_force = self.lr

    def on_before_optimizer_step(self, optimizer: torch.optim.Optimizer) -> None:
        if self.lr != self._lr_in_force:  # a callback has set it, or it differs from the resumed checkpoint's
            self._lr_in_force = self.lr
            restart_rates(self.trainer, self.lr)

    def on_train_start(self) -> None:
        restart_rates(self.trainer)

    def on_train_epoch_start(self) -> None:
        torch.manual_seed(self._data.epoch_seed("plugins"))
        self._epoch_start = (self.current_epoch, self.global_step)
        self._curves = LossCurves()
        self.hardness_counts.zero_()
        self.feedback.pending.clear()
        for plugin in self.parts.plugins():
            plugin.observe(self.feedback.before(self.current_epoch))
            plugin.start_epoch(self.progress)
        self.parts.solve()
        if rank := self._data._batch_shard.rank:  # all draw the same for the epoch, and each its own for its rows
            torch.manual_seed(self._data.epoch_seed(f"process {rank}"))

    def training_step(self, batch: Batch | SequenceBatch, batch_index: int) -> Tensor:
        step = self.parts.step(batch, self.progress)
        if not self.global_step:  # by now the parts have built all that they need
            release_freed_memory()
        terms = self.terms(step)
        loss = torch.stack(list(terms.values())).sum()
        self._monitor(step, loss, terms, batch_index)
        return loss

    def on_train_epoch_end(self) -> None:
        self._log_curves(self._curves.means())
        for plugin in self.parts.plugins():
            self._log(plugin.kind, plugin.report(self.progress))
        self.feedback.close(self.current_epoch, self.trainer.strategy.broadcast(dict(self.feedback.pending)))

    def on_fit_end(self) -> None:
        if self.automatic_calibration:
            if self.trainer.is_global_zero:
                self.to(self.trainer.strategy.root_device).calibrate(self._data.val_dataloader().users)
            load_choices(self, self.trainer.strategy.broadcast(choices_in(self)))
            self.cpu()  # as Lightning leaves it

    @eager
    def _monitor(self, step: Step, loss: Tensor, terms: dict[str, Tensor], batch_index: int) -> None:
        self._curves.add_step(self.global_step + 1, {"loss": loss, **terms})
        self._curves.add(self._diagnostics(step, terms["ranking"], batch_index))

    @property
    def _may_fuse(self) -> bool:
        """Whether to fuse the optimiser, which is faster but unscales gradients itself, too late for clipping."""
        with suppress(RuntimeError):  # there is no trainer
            return not (self.trainer.gradient_clip_val and "mixed" in self.trainer.precision)
        return True

    # Evaluation and prediction

    def on_validation_epoch_start(self) -> None:
        self._start_evaluation("validation")

    def on_test_epoch_start(self) -> None:
        self._start_evaluation("test")

    @eager
    def validation_step(self, users: Tensor, batch_index: int) -> None:
        self._evaluation.update(users)

    @eager
    def test_step(self, users: Tensor, batch_index: int) -> None:
        self._evaluation.update(users)

    def on_validation_epoch_end(self) -> None:
        self._end_evaluation("validation")

    def on_test_epoch_end(self) -> None:
        self._end_evaluation("test")

    def on_predict_epoch_start(self) -> None:
        assert self.dataset is not None
        self._predictor = Predictor.of(self.parts, self.dataset)

    @eager
    def predict_step(self, users: Tensor, batch_index: int) -> pl.DataFrame:
        """Return these users' lists, as long as the largest `k`, as `recommend` gives them."""
        request = ListRequest(users=self._predictor.dataset.users.at(users), k=self.k[-1])
        return pl.concat(self._predictor.recommend(request))

    def on_predict_epoch_end(self) -> None:
        del self._predictor

    def _start_evaluation(self, part: HeldOutPart) -> None:
        assert self.dataset is not None
        self._curves.check()
        self._evaluation = Evaluation(self.parts.ranker(), self.dataset, part, self.k, self.extra_metrics, shared=True)

    def _end_evaluation(self, part: HeldOutPart) -> None:
        self._log(part, self._evaluation.compute())
        del self._evaluation  # its vectors must not outlive the weights that made them

    # Checkpoints

    def on_save_checkpoint(self, contents: dict[str, Any]) -> None:
        assert self.dataset is not None
        settings = {**self._settings, **self.hparams, **self._own_settings()}
        settings = {name: value for name, value in settings.items() if name not in PART_NAMES}
        contents[checkpoint.KEY] = checkpoint.section(
            self.parts, self.dataset, settings, self.metric, self.feedback.epochs
        )
        contents[self.CHECKPOINT_HYPER_PARAMS_KEY] = plain_settings(self.hparams)  # a subclass may have added objects
        # WeightAveraging saves its own copy of the module, which has solved and chosen nothing.
        contents["state_dict"].update({key: of for key, of in self.state_dict().items() if not torch.is_tensor(of)})

    def on_load_checkpoint(self, contents: dict[str, Any]) -> None:
        checkpoint.check_version(contents[checkpoint.KEY]["format_version"], "The checkpoint")
        contents.update(migrated_checkpoint(contents))  # a Trainer of the user's own has read the file as it is
        if "_for_ddp" in self._parameters:  # which is gone before anything is saved
            contents["state_dict"]["_for_ddp"] = self._for_ddp
        entry = contents[checkpoint.KEY]
        self.fallback, self.metric = Fallback(**entry["fallback"]), Accuracy.named(entry["metric"])
        self.bind(checkpoint.dataset_of(contents))
        self.feedback.epochs, self._lr_in_force = entry["feedback"], entry["settings"]["lr"]

    @classmethod
    def load_from_checkpoint(  # type: ignore[override]
        cls,
        checkpoint_path: str | Path,
        map_location: Any = None,
        *,
        strict: bool | None = None,
        weights_only: bool | None = None,
        **settings: Any,
    ) -> Self:
        """Load the model in a checkpoint or run folder. `settings` replace the saved ones, such as `lr`.

        Args:
            map_location: A device, or what else `torch.load` takes. The default is the CPU.
            strict: Whether the checkpoint must have exactly this model's weights. By default it must.
            weights_only: Has no effect: nothing but tensors and plain values is ever read.
        """
        is_device = isinstance(map_location, str | int | torch.device | None)
        contents = checkpoint.read(checkpoint_path, "cpu" if is_device else map_location)
        with discarded_weights():
            model = cls(**constructor_arguments(cls, contents[checkpoint.KEY], settings))
            model.on_load_checkpoint(contents)
            if model.dataset is None:  # a subclass's hook need not call this class's
                Recommender.on_load_checkpoint(model, contents)
        model.load_state_dict(contents["state_dict"], strict=model.strict_loading if strict is None else strict)
        if not is_device:
            map_location = next((of.device for of in contents["state_dict"].values() if torch.is_tensor(of)), None)
        return model if map_location is None else model.to(map_location)

    def _own_settings(self) -> dict[str, Any]:
        """Return this class's own settings as they are now, since a tuner may have changed one."""
        names = inspect.signature(Recommender).parameters
        return {name: getattr(self, name) for name in names if name not in PART_NAMES}

    @property
    def _data(self) -> InteractionData:
        data = getattr(self.trainer, "datamodule", None)
        if not isinstance(data, InteractionData):
            raise LightrecError("Give the trainer an InteractionData, as in trainer.fit(model, data).")
        return data

    def _log(self, prefix: str, metrics: dict[str, float]) -> None:
        self._log_curves({f"{prefix}/{name}": value for name, value in metrics.items()})

    def _log_curves(self, values: dict[str, Any]) -> None:
        numbers = {name: float(value) for name, value in values.items()}
        self.feedback.pending |= numbers
        self.log_dict(numbers, batch_size=1)
