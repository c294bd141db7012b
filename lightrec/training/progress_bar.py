"""Progress on standard error: a bar in a terminal, and a line per epoch anywhere else."""

from typing import Any

from lightning.pytorch import Trainer
from lightning.pytorch.callbacks import ProgressBar
from rich.console import Console
from rich.progress import BarColumn, Progress, TextColumn, TimeElapsedColumn

from lightrec.training.recorder import Recorder


class EpochProgress(ProgressBar):
    def __init__(self, recorder: Recorder) -> None:
        super().__init__()
        self.recorder = recorder
        recorder.listeners.append(self._show)  # a bar's own hook runs before the epoch's metrics are logged
        self.console = Console(stderr=True, markup=False, highlight=False, soft_wrap=True)
        columns = (TextColumn("{task.description}"), BarColumn(20), TimeElapsedColumn())
        self.bar = Progress(
            *columns,
            TextColumn("{task.fields[metrics]}"),
            console=self.console,
            refresh_per_second=4,
            disable=not self.console.is_terminal,
        )
        self.task = self.bar.add_task("", metrics="", start=False)
        self.enabled = True

    def disable(self) -> None:
        self.enabled = False

    def enable(self) -> None:
        self.enabled = True

    def on_train_epoch_start(self, trainer: Trainer, model: Any) -> None:
        # A step more than the batches, or the bar would count as finished and stop its clock.
        self.bar.update(self.task, description=self._epoch(trainer), completed=0, total=self.total_train_batches + 1)
        if self.enabled:
            self.bar.start_task(self.task)
            self.bar.start()

    def on_train_batch_end(self, *_: Any) -> None:
        self.bar.advance(self.task)

    def _show(self, curves: list[dict[str, float]]) -> None:
        row, monitor = curves[-1], self.recorder.stopping.monitor
        labels = {"train/loss": "loss", f"validation/{monitor}": f"validation {monitor}"}
        metrics = "  ".join(f"{label} {row[name]:.4f}" for name, label in labels.items() if name in row)
        self.bar.update(self.task, metrics=metrics)
        if self.enabled and not self.console.is_terminal:
            self.console.print(f"{self._epoch(self.trainer)}  {metrics}")

    def on_train_end(self, *_: Any) -> None:
        self._stop()

    def on_exception(self, *_: Any) -> None:
        self._stop()

    def _stop(self) -> None:
        if self.bar.live.is_started:
            self.bar.stop()

    def _epoch(self, trainer: Trainer) -> str:
        return f"Epoch {trainer.current_epoch + 1}/{self.recorder.last_epoch or trainer.max_epochs}"
