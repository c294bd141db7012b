"""Logging a fit to Weights & Biases. The client is imported only if a project is named."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from lightning.pytorch import Callback, Trainer

from lightrec.errors import LightrecError, require
from lightrec.report.results import HeldOutResults
from lightrec.storage import checkpoint
from lightrec.storage.flat import flat_config, flat_results
from lightrec.storage.folder import CONFIG, REPORT, RESULTS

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
    """

    project: str | None = None
    entity: str | None = None
    name: str | None = None
    group: str | None = None
    offline: bool = False
    private: bool = False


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

    def check_login(self) -> None:
        if self.settings.project and self._is_online():
            require_login("To log without an account, add --wandb.offline true.")

    @contextmanager
    def session(self) -> Iterator[None]:
        """Surrounds the fit. The W&B run starts with the first epoch, so a fit that is refused leaves none."""
        self.check_login()
        failed = True
        try:
            yield
            failed = False
        finally:
            if self._run is not None:
                self._run.finish(exit_code=int(failed))

    def setup(self, trainer: Trainer, model: Any, stage: str) -> None:
        self._model = model

    def on_train_start(self, trainer: Trainer, model: Any) -> None:
        if self.settings.project:
            self._start()

    def log_epoch(self, curves: list[dict[str, float]]) -> None:
        """The last of the rows of metrics.csv."""
        if not self.settings.project:
            return
        import wandb

        row: dict[str, Any] = dict(curves[-1])
        row["speed/epoch_seconds"] = row["seconds"] - (curves[-2]["seconds"] if curves[1:] else 0)
        if (counts := self._model.hardness_counts).any():
            edges = np.linspace(0, 1, len(counts) + 1)
            row["sampler/hardness_histogram"] = wandb.Histogram(np_histogram=(counts.tolist(), edges.tolist()))
        self._run.log(row, step=int(row["epoch"]), commit=True)

    def summarise(self, results: dict[str, Any]) -> None:
        if self.settings.project:
            self._start().summary.update(flat_results(results))

    def conclude(self, results: dict[str, Any], held_out: HeldOutResults) -> None:
        """Log the results, a few users' lists and the model."""
        self.summarise(results)
        if not self.settings.project or self.settings.private:
            return
        import wandb

        rows = [
            [sample.user, " | ".join(sample.history[:_SAMPLE_HISTORY]), rank, item, item in sample.held_out]
            for sample in held_out.samples(_SAMPLE_USERS)
            for rank, item in enumerate(sample.recommended, 1)
        ]
        self._run.summary["samples"] = wandb.Table(["user", "history", "rank", "item", "hit"], rows)
        artifact = wandb.Artifact(f"model-{self._run.id}", type="model", metadata=results)
        for name in (checkpoint.BEST, checkpoint.REFIT, CONFIG, RESULTS, REPORT):
            if (file := self.folder / name).exists():
                artifact.add_file(str(file))
        self._run.log_artifact(artifact)

    def state_dict(self) -> dict[str, Any]:
        return {"id": self._id} if self._id else {}

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        self._id = state_dict["id"]

    def _is_online(self) -> bool:
        import wandb

        return not self.settings.offline and wandb.setup().settings.mode in ("online", "shared", "run")

    def _start(self) -> Any:
        if self._run is not None:
            return self._run
        import wandb

        settings, folder, config = self.settings, self.folder, flat_config(self.config)
        try:
            self._run = wandb.init(
                project=settings.project,
                entity=settings.entity,
                name=settings.name or folder.absolute().name,
                group=settings.group,
                mode="offline" if settings.offline else None,
                dir=os.environ.get("WANDB_DIR", folder),
                id=self._id,  # None at first, which lets a sweep's agent choose
                resume="allow" if self._id and self._is_online() else None,
                config={**config, **{name: config[f"model.{name}"] for name in SWEPT}},
                reinit="create_new",
                settings=wandb.Settings(console="off", quiet=True),
            )
        except wandb.Error as error:
            raise LightrecError(f"W&B could not start: {error} To log offline, add --wandb.offline true.") from error
        self._id = self._run.id
        self._run.define_metric("*", step_metric="epoch")
        return self._run
