"""Lightning's own W&B logger, on a run that `WandbLog` has started."""

import math
from collections.abc import Mapping
from typing import Any

from lightning.pytorch.loggers import WandbLogger
from lightning.pytorch.utilities import rank_zero_only

_STEP = "trainer/global_step"


class FitLogger(WandbLogger):
    """Takes what callbacks log. An epoch's own curves come as one row, so Lightning's pieces of it are dropped."""

    def __init__(self, run: Any) -> None:
        """`run` is None in all processes but the first."""
        super().__init__(experiment=run, project=run and run.project)
        self._epoch: Mapping[str, Any] = {}
        self._by_step: set[str] = set()

    def log_epoch(self, row: Mapping[str, Any]) -> None:
        self._epoch = row
        super().log_metrics(row, int(row["step"]))

    @rank_zero_only
    def log_metrics(self, metrics: Mapping[str, Any], step: int | None = None) -> None:
        has_ended = step is not None and step <= self._epoch.get("step", -1)
        new = {
            name: value
            for name, value in metrics.items()
            if not (
                name == "epoch"
                or name.startswith(("validation/", "test/"))
                or (has_ended and self._was_in_its_row(name, value))
            )
        }
        for name in new.keys() - self._by_step if step is not None else ():
            self.experiment.define_metric(name, step_metric=_STEP)
            self._by_step.add(name)
        if new:
            super().log_metrics(new, step)

    @rank_zero_only
    def log_hyperparams(self, params: Any) -> None:
        """The run has its config already, with the settings as they were resolved."""
        known = set(self.experiment.config.keys())
        params = params if isinstance(params, Mapping) else vars(params)
        super().log_hyperparams({key: of for key, of in params.items() if not known & {key, f"model.{key}"}})

    def _was_in_its_row(self, name: str, value: Any) -> bool:
        """The next epoch starts at the same step, and may log another value, such as its learning rate."""
        return name in self._epoch and math.isclose(self._epoch[name], value, rel_tol=1e-6)
