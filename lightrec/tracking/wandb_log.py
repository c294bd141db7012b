"""Logging a fit to Weights & Biases. The client is imported only if a project is named."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from lightning.pytorch import Callback, Trainer

from lightrec.errors import LightrecError, require
from lightrec.report.results import HeldOutResults, Sample
from lightrec.storage import checkpoint
from lightrec.storage.flat import flat_config, flat_results
from lightrec.storage.folder import CONFIG, REPORT, RESULTS
from lightrec.storage.secrets import without_sql
from lightrec.tracking.wandb_logger import FitLogger

# The dashboard's panels read a dot as nesting, so these settings are also logged without their section.
SWEPT = ("lr", "l2", "encoder", "sampler")

_SAMPLE_USERS = 12
_SAMPLE_HISTORY = 10


@dataclass
class Wandb:
    """Logging to Weights & Biases.

    Args:
        project: The project to log to, or null not to log. The overlay `wandb` sets it.
        entity: The team, if not your default one.
        name: The run's name. The default is its folder's.
        group: A group to show the run in.
        offline: Keep the log in the run's folder, for `wandb sync`. It needs no login.
        private: Log neither the model nor the sample lists, which both hold ids and edges of the log.
        tags: The run's tags, such as [baseline, small].
        watch: Log histograms of the gradients, every trainer.log_every_n_steps steps.
    """

    project: str | None = None
    entity: str | None = None
    name: str | None = None
    group: str | None = None
    offline: bool = False
    private: bool = True
    tags: list[str] | None = None
    watch: bool = False

    def check_login(self) -> None:
        require(
            self.project or not self.offline, "wandb.offline would log nothing without a project. Add --config wandb."
        )
        if self.project and self.is_online():
            require_login("To log without an account, add --wandb.offline true.")

    def is_online(self) -> bool:
        import wandb

        return not self.offline and wandb.setup().settings.mode in ("online", "shared", "run")


def in_sweep() -> bool:
    """A sweep's agent prunes a run by stopping it, which is no failure."""
    return bool(os.environ.get("WANDB_SWEEP_ID"))


def require_login(remedy: str) -> None:
    import wandb

    found = wandb.login(prompt=False, verify=False)
    require(found, f"You are not logged in to W&B. Run `wandb login`, or set WANDB_API_KEY. {remedy}")


class WandbLog(Callback):
    """One W&B run for one fit, over all its resumes. Without a project it does nothing."""

    def __init__(self, settings: Wandb, folder: Path, config: str) -> None:
        self.settings, self.folder, self.config = settings, folder, config
        self._id: str | None = None
        self._run: Any = None
        self._next_row = 1

    @contextmanager
    def session(self) -> Iterator[None]:
        """Surrounds the fit. The W&B run starts once the fit is set up, so a fit that is refused leaves none."""
        self.settings.check_login()
        failed = not in_sweep()  # if it is stopped
        try:
            yield
            failed = False
        except Exception:
            failed = True
            raise
        finally:
            if self._run is not None:
                self._run.finish(exit_code=int(failed))

    def on_fit_start(self, trainer: Trainer, model: Any) -> None:
        """Only now is a resumed run's id known, and a Trainer would have started its loggers before."""
        if not self.settings.project:
            return
        self._model = model
        if trainer.is_global_zero:
            self._start().config.update(self._resolved(trainer), allow_val_change=True)
        self._logger = FitLogger(self._run)
        trainer.loggers = [*trainer.loggers, self._logger]
        if self.settings.watch and self._run is not None:
            self._logger.watch(model, log_freq=trainer.log_every_n_steps, log_graph=False)  # type: ignore[attr-defined]

    def on_train_start(self, trainer: Trainer, model: Any) -> None:
        if self._run is not None:  # an offline run that is resumed would number its rows from 0 again
            self._run.log({}, step=max(self._run.step, self._next_row, trainer.current_epoch + 1), commit=False)

    def log_epoch(self, curves: list[dict[str, float]]) -> None:
        """The last of the rows of metrics.csv."""
        if self._run is None:
            return
        import wandb

        row: dict[str, Any] = dict(curves[-1])
        row["speed/epoch_seconds"] = row["seconds"] - (curves[-2]["seconds"] if curves[1:] else 0)
        if (counts := self._model.hardness_counts).any():
            edges = np.linspace(0, 1, len(counts) + 1)
            row["sampler/hardness_histogram"] = wandb.Histogram(np_histogram=(counts.tolist(), edges.tolist()))
        self._logger.log_epoch(row)

    def summarise(self, results: dict[str, Any]) -> None:
        if self._run is not None:
            self._run.summary.update(flat_results(results))

    def samples_of(self, held_out: HeldOutResults) -> list[Sample]:
        """Return the users' lists that are to be logged, which are none unless that was asked for."""
        return [] if self._run is None or self.settings.private else held_out.samples(_SAMPLE_USERS)

    def conclude(self, results: dict[str, Any], samples: list[Sample]) -> None:
        """Log the results, and if asked, a few users' lists and the model."""
        self.summarise(results)
        if self._run is None or self.settings.private:
            return
        import wandb

        rows = [
            [sample.user, " | ".join(sample.history[:_SAMPLE_HISTORY]), rank, item, item in sample.held_out]
            for sample in samples
            for rank, item in enumerate(sample.recommended, 1)
        ]
        self._run.summary["samples"] = wandb.Table(["user", "history", "rank", "item", "hit"], rows)
        artifact = wandb.Artifact(f"model-{self._run.id}", type="model", metadata=results)
        for name in (checkpoint.BEST, checkpoint.REFIT, CONFIG, RESULTS, REPORT):
            if (file := self.folder / name).exists():
                artifact.add_file(str(file))
        self._run.log_artifact(artifact)

    def state_dict(self) -> dict[str, Any]:
        if self._run is not None:
            self._next_row = self._run.step + 1  # the epoch's own is logged once it is saved
        return {"id": self._id, "next_row": self._next_row} if self._id else {}

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        self._id, self._next_row = state_dict["id"], state_dict.get("next_row", 1)

    @staticmethod
    def _resolved(trainer: Any) -> dict[str, Any]:
        return {f"data.{key}": value for key, value in trainer.datamodule.resolved_settings().items()}

    def _start(self) -> Any:
        import wandb

        settings, folder, config = self.settings, self.folder, flat_config(self.config)
        config = without_sql(config) if settings.private else config
        # W&B would record the command line, with any password or id in it. The config has the rest.
        command, sys.argv = sys.argv, sys.argv[:1]
        try:
            self._run = wandb.init(
                project=settings.project,
                entity=settings.entity,
                name=settings.name or folder.absolute().name,
                group=settings.group,
                tags=settings.tags,
                mode="offline" if settings.offline else None,
                dir=os.environ.get("WANDB_DIR", folder),
                id=self._id,  # None at first, which lets a sweep's agent choose
                resume="allow" if self._id and settings.is_online() else None,
                config={**config, **{name: config[f"model.{name}"] for name in SWEPT}},
                reinit="create_new" if wandb.run else "default",  # `watch` logs to the global run
                settings=wandb.Settings(console="off", quiet=True),
            )
        except wandb.Error as error:
            raise LightrecError(f"W&B could not start: {error} To log offline, add --wandb.offline true.") from error
        finally:
            sys.argv = command
        self._id = self._run.id
        self._run.define_metric("*", step_metric="epoch")
        return self._run
