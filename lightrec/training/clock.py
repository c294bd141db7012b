"""Where a fit's time goes."""

import time
from typing import Any

from lightning.pytorch import Callback


class Clock(Callback):
    """Adds up, over resumes too, the seconds in training steps (batching and sampling included) and in all."""

    def __init__(self) -> None:
        self.train = 0.0
        self._started = self._mark = time.perf_counter()

    @property
    def total(self) -> float:
        return time.perf_counter() - self._started

    def on_train_epoch_start(self, *_: Any) -> None:
        self._mark = time.perf_counter()

    def on_validation_end(self, *_: Any) -> None:
        self._mark = time.perf_counter()

    def on_train_batch_end(self, *_: Any) -> None:
        now = time.perf_counter()
        self.train += now - self._mark
        self._mark = now

    def state_dict(self) -> dict[str, float]:
        return {"train": self.train, "total": self.total}

    def load_state_dict(self, state_dict: dict[str, float]) -> None:
        self.train = state_dict["train"]
        self._started -= state_dict["total"]
