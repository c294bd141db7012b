"""Choosing the epoch on validation edges, and keeping the run folder up to date."""

import logging
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import polars as pl
from lightning.pytorch import Trainer
from lightning.pytorch.callbacks import Checkpoint, StochasticWeightAveraging
from lightning.pytorch.plugins.io import TorchCheckpointIO

from lightrec.errors import require, suggest
from lightrec.metrics.evaluation import directions
from lightrec.ranking.accuracy import Accuracy
from lightrec.storage import checkpoint
from lightrec.storage.checkpoint import BEST, LAST
from lightrec.storage.folder import CONFIG, METRICS, discard_results
from lightrec.support import budget
from lightrec.support.archive import write_archive
from lightrec.support.files import duplicate, replacing, write_text
from lightrec.training.clock import Clock

log = logging.getLogger(__name__)


@dataclass
class Stopping:
    """How the epoch is chosen.

    Args:
        monitor: The validation metric whose best value marks the best epoch.
        patience: Stop after this many validations without a new best, or null never to stop early.
    """

    monitor: str = "recall@20"
    patience: int | None = 10


class Recorder(Checkpoint):
    """Writes the config, the curves and both checkpoints, and stops early.

    Lightning's ModelCheckpoint forgets its best score when a folder moves, and its EarlyStopping cannot
    wait for a curriculum.
    """

    def __init__(self, folder: Path, config: str, stopping: Stopping, clock: Clock) -> None:
        self.folder, self.config, self.stopping, self.clock = folder, config, stopping, clock
        self.direction = 1  # -1 if a lower value of the monitor is better
        self.best_score: float | None = None  # times the direction
        self.best_epoch = 0
        self.checks_without_gain = 0
        self.curves: list[dict[str, float]] = []
        self.listeners: list[Callable[[list[dict[str, float]]], None]] = []  # each gets the curves once they are saved
        self.last_epoch: int | None = None  # ends the fit, yet leaves the schedules as they are
        self.last_step: int | None = None  # the same, within an epoch
        self.keeps_last = False
        self._validation: dict[str, float] = {}
        self._is_best = False

    def watch(self, model: Any) -> None:
        """Check that the model measures the monitor, and have it choose its settings by that metric too."""
        monitor, taken = self.stopping.monitor, directions(model.k, model.extra_metrics)
        require(
            monitor in taken,
            f"stopping.monitor {monitor} is not measured at model.k, or in model.extra_metrics. "
            f"{suggest(monitor, taken)}",
        )
        self.direction, model.metric = taken[monitor], Accuracy.named(monitor)

    def setup(self, trainer: Trainer, model: Any, stage: str) -> None:
        self.folder = trainer.strategy.broadcast(self.folder)  # without --out, each process has made up its own
        if type(trainer.strategy.checkpoint_io) is TorchCheckpointIO:
            trainer.strategy.checkpoint_io = _StraightToDisk()
        # SWA's model exists only once all epochs have run, and a solved one has no epoch to choose.
        callbacks = trainer.callbacks  # type: ignore[attr-defined]
        self._averages = any(isinstance(callback, StochasticWeightAveraging) for callback in callbacks)
        self.keeps_last = self._averages or not model.parts.learns

    def on_train_start(self, trainer: Trainer, model: Any) -> None:
        trainer.should_stop |= self._is_done() or (bool(self.curves) and self._is_out_of_time(trainer))

    def on_train_batch_end(self, trainer: Trainer, *_: Any) -> None:
        trainer.should_stop = trainer.should_stop or self._is_out_of_time(trainer)

    def on_validation_end(self, trainer: Trainer, model: Any) -> None:
        if trainer.sanity_checking:
            return
        self._validation = _logged(trainer, validation=True)
        if self.keeps_last:
            return
        score = self.direction * self._validation[f"validation/{self.stopping.monitor}"]
        if self.best_score is None or score > self.best_score:
            self.best_score, self.checks_without_gain = score, 0
            self.best_epoch = trainer.current_epoch + 1
            self._is_best = trainer.val_check_batch == trainer.num_training_batches  # one file can then be both
            if not self._is_best:
                self._save(trainer, BEST)
        elif model.parts.is_settled(model.progress):
            self.checks_without_gain += 1

    def on_train_epoch_end(self, trainer: Trainer, model: Any) -> None:
        place = {"epoch": trainer.current_epoch + 1, "step": trainer.global_step, "seconds": self.clock.train}
        self.curves.append({**place, **_logged(trainer, validation=False), **self._validation})
        self._validation = {}
        if self.best_score is None:  # without validation, the last epoch is kept
            self.best_epoch = trainer.current_epoch + 1
        self._save(trainer, LAST, also=BEST if self._is_best or self.best_score is None else None)
        self._is_best = False
        if trainer.is_global_zero:
            self._save_curves()
        trainer.should_stop |= self._is_done()
        for listener in self.listeners:
            listener(self.curves)

    def on_train_end(self, trainer: Trainer, model: Any) -> None:
        if self._averages:  # Lightning calls checkpointing callbacks last, so the average is in place
            self._save(trainer, BEST)

    def on_fit_end(self, trainer: Trainer, model: Any) -> None:
        """Go back to the best epoch. A resumed fit may have had no epoch left in which to write its files."""
        require(self.curves or not model.parts.learns, "No epoch was trained. Set --trainer.max_epochs to 1 or more.")
        if trainer.is_global_zero:
            write_text(self.folder / CONFIG, self.config)
        if trainer.is_global_zero and model.parts.learns:
            self._save_curves()
            model.load_state_dict(checkpoint.read(self.folder)["state_dict"])

    def save_solved(self, trainer: Trainer) -> None:
        """Write the files of a model that has no epochs."""
        self._save(trainer, LAST, also=BEST)
        if trainer.is_global_zero:
            self._save_curves()

    def summary(self) -> dict[str, Any]:
        """Return the results that need no further scoring."""
        best = self.curves[self.best_epoch - 1] if self.curves else {}
        return {
            "epochs": {"best": self.best_epoch, "trained": len(self.curves)},
            "validation": {name.partition("/")[2]: best[name] for name in best if name.startswith("validation/")},
            "seconds": self.clock.state_dict(),
        }

    def state_dict(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in ("best_score", "best_epoch", "checks_without_gain", "curves")}

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        vars(self).update(state_dict)

    def _is_done(self) -> bool:
        patience = self.stopping.patience
        out_of_patience = patience is not None and self.checks_without_gain >= max(patience, 1)
        return out_of_patience or len(self.curves) == self.last_epoch

    def _is_out_of_time(self, trainer: Trainer) -> bool:
        if self.last_epoch:  # a refit that the clock cut short would serve worse lists than were scored
            return trainer.global_step == self.last_step
        if not budget.is_limited() or not trainer.strategy.broadcast(budget.is_late()):
            return False
        log.info("Training stops here to keep within time_budget. A larger one may give a better model.")
        return True

    def _save(self, trainer: Trainer, name: str, also: str | None = None) -> None:
        if not trainer.is_global_zero:
            trainer.save_checkpoint(self.folder / name, weights_only=False)  # all must ask, and the first writes
            return
        write_text(self.folder / CONFIG, self.config)  # a resumed fit's new settings count once it has got this far
        with replacing(self.folder / name) as partial:
            trainer.save_checkpoint(partial, weights_only=False)
            if BEST in (name, also):
                discard_results(self.folder)
            if also:
                duplicate(partial, self.folder / also)

    def _save_curves(self) -> None:
        curves = pl.DataFrame(self.curves or {"epoch": [], "step": [], "seconds": []}, infer_schema_length=None)
        write_text(self.folder / METRICS, curves.write_csv())


class _StraightToDisk(TorchCheckpointIO):
    def save_checkpoint(self, contents: dict[str, Any], path: str | Path, storage_options: Any = None) -> None:
        write_archive(contents, Path(path))

    def load_checkpoint(self, path: str | Path, *_: Any, **__: Any) -> dict[str, Any]:
        return checkpoint.read_to_resume(Path(path))


def _logged(trainer: Trainer, validation: bool) -> dict[str, float]:
    logged = trainer.callback_metrics
    return {name: float(value) for name, value in logged.items() if name.startswith("validation/") == validation}
