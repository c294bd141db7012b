"""Plugins that choose something on validation edges, and keep it."""

import json
from typing import Any

from torch import Tensor, nn

from lightrec.plugin.base import Plugin
from lightrec.ranking.validation import FitSummary, Validation

Chosen = dict[str, Any]


class Calibrated(Plugin):
    """A plugin that may choose something once training has ended.

    Attributes:
        chosen: What it chose, as tensors and plain values by name. Checkpoints hold this, and a refit is given it.
    """

    def __init__(self) -> None:
        super().__init__()
        self.chosen: Chosen = {}
        self.register_state_dict_post_hook(_save)
        self.register_load_state_dict_pre_hook(_load)

    def calibrate(self, validation: Validation) -> FitSummary | None:
        """Choose whatever is not learnt, and put it in `chosen`. Optionally, return rows of numbers to show people."""
        return None


def choices_in(module: nn.Module) -> dict[str, Chosen]:
    """Return what each plugin within a module has chosen, by the plugin's name there."""
    return {name: inner.chosen for name, inner in module.named_modules() if isinstance(inner, Calibrated)}


def load_choices(module: nn.Module, choices: dict[str, Chosen]) -> None:
    """Give the plugins within a module what those of a module like it have chosen."""
    for name, inner in module.named_modules():
        if isinstance(inner, Calibrated) and name in choices:
            inner.chosen = choices[name]


def have_same_choices(*states: dict[str, Any]) -> bool:
    """Say whether the plugins in these state dicts have chosen the same."""
    choices = ({key: of for key, of in state.items() if key.endswith(".chosen")} for state in states)
    return len({json.dumps(of, default=_plain) for of in choices}) == 1


def _plain(value: Any) -> Any:
    return value.tolist() if isinstance(value, Tensor) else repr(value)


def _save(plugin: Calibrated, state: dict[str, Any], prefix: str, metadata: Any) -> None:
    if plugin.chosen:  # not as buffers, which would be rounded to the model's precision
        state[f"{prefix}chosen"] = plugin.chosen


def _load(plugin: Calibrated, state: dict[str, Any], prefix: str, *_: Any) -> None:
    plugin.chosen = state.pop(f"{prefix}chosen", {})
