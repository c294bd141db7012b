"""An epoch's mean losses, and the check that they stay finite."""

import torch
from torch import Tensor

from lightrec.errors import LightrecError

_STEPS_PER_CHECK = 32  # off the CPU, where each check makes the host wait for the device


class LossCurves:
    """Each process keeps its own, as not all need have the same names. Logging at every step would be slow."""

    def __init__(self) -> None:
        self._sums: dict[str, tuple[Tensor, int]] = {}
        self._unchecked: dict[int, dict[str, Tensor]] = {}

    def add_step(self, number: int, losses: dict[str, Tensor]) -> None:
        """`losses` has the `loss`, and its terms."""
        self._unchecked[number] = {name: value.detach() for name, value in losses.items()}
        self.add({f"train/{name}": value for name, value in losses.items()})
        if losses["loss"].is_cpu or len(self._unchecked) >= _STEPS_PER_CHECK:
            self.check()

    def add(self, values: dict[str, Tensor]) -> None:
        for name, value in values.items():
            total, count = self._sums.get(name, (0, 0))
            self._sums[name] = (total + value.detach().float(), count + 1)

    def check(self) -> None:
        steps, self._unchecked = self._unchecked, {}
        if steps and not torch.stack([losses["loss"] for losses in steps.values()]).isfinite().all():
            number, terms = next(step for step in steps.items() if not step[1]["loss"].isfinite())
            loss = terms.pop("loss").item()
            values = ", ".join(f"{name} {term.item():g}" for name, term in terms.items())
            raise LightrecError(f"The loss became {loss} at step {number} ({values}). Try a lower --model.lr.")

    def means(self) -> dict[str, Tensor]:
        self.check()
        return {name: total / count for name, (total, count) in self._sums.items()}
