"""A search space: from its YAML form to each trial's flags. See docs/deciding.md for the form."""

import json
import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from optuna import Trial
from optuna.distributions import BaseDistribution, FloatDistribution, IntDistribution
from torch import nn

from lightrec.encoders import Encoder
from lightrec.errors import LightrecError, require

_OF_TRAINING = re.compile(
    r"model\.(?!encoder|reranker|signals)|trainer\.|stopping\.patience|data\.(batch_size|sampling)"
)
_FORMS = "a list of values, {low, high} with an optional log or step, or {choices: {VALUE: its own keys}}"


@dataclass(frozen=True)
class Space:
    """For each config key, a range, or its choices as flag text, each with the space that it opens."""

    keys: dict[str, BaseDistribution | dict[str, "Space"]]

    @classmethod
    def parse(cls, tree: dict[str, Any]) -> "Space":
        # A plugin must be chosen before its settings are.
        ordered = sorted(_entries(tree), key=lambda entry: entry[0].count("."))
        return cls({key: _domain(key, form) for key, form in ordered})

    def draw(self, trial: Trial, scope: str = "") -> dict[str, str]:
        """Draw a value for each key, as a flag takes it."""
        drawn = {}
        for key, domain in self.keys.items():
            name = scope + key  # one key may have another range under each choice
            if isinstance(domain, dict):
                drawn[key] = trial.suggest_categorical(name, list(domain))
                drawn |= domain[drawn[key]].draw(trial, f"{name}={drawn[key]}/")
            elif isinstance(domain, IntDistribution):
                drawn[key] = str(trial.suggest_int(name, domain.low, domain.high, step=domain.step, log=domain.log))
            elif isinstance(domain, FloatDistribution):
                value = trial.suggest_float(name, domain.low, domain.high, step=domain.step, log=domain.log)
                drawn[key] = repr(float(f"{value:.4g}"))
        return drawn


def own_space(
    tree: dict[str, Any], label: str, labels: Collection[str], config: Collection[str], model: nn.Module
) -> dict[str, Any]:
    """Return one model's space in a table: the keys under its label, and those for all models that bear on it.

    Args:
        labels: Those of all the table's models.
        config: The dotted keys of this model's config.
    """
    shared, trains = _shared(tree, labels), any(isinstance(of, Encoder) for of in model.modules())

    def bears(key: str) -> bool:
        exists = key in config or key == "config" or any(key.startswith(f"{other}.") for other in shared)
        return exists and (trains or not _OF_TRAINING.match(key))

    require(isinstance(own := tree.get(label) or {}, dict), f"In the space, {label} must hold that model's keys.")
    space = {key: form for key, form in shared.items() if bears(key)} | dict(_entries(own))
    Space.parse(space)  # for its refusals
    return space


def unused_keys(tree: dict[str, Any], labels: Collection[str], spaces: Sequence[dict[str, Any]]) -> list[str]:
    """Return the keys for all models that are in none of their spaces."""
    return [key for key in _shared(tree, labels) if not any(key in space for space in spaces)]


def _shared(tree: dict[str, Any], labels: Collection[str]) -> dict[str, Any]:
    return dict(_entries({key: form for key, form in tree.items() if key not in labels}))


def _entries(tree: dict[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    """Yield each dotted key with its form. Sections may be nested, as in a config, or dotted."""
    for key, form in tree.items():
        if isinstance(form, dict) and not form.keys() & {"low", "high", "choices"}:
            yield from _entries(form, prefix if key == "init_args" else f"{prefix}{key}.")
        else:
            yield f"{prefix}{key}".removesuffix(".class_path"), form


def _domain(key: str, form: Any) -> BaseDistribution | dict[str, Space]:
    if isinstance(form, dict) and form.keys() == {"choices"}:
        form = form["choices"]
        if isinstance(form, dict) and all(isinstance(inner, dict | None) for inner in form.values()):
            return {_as_flag(value): Space.parse(inner or {}) for value, inner in form.items()}
    if isinstance(form, list) and form:
        return {_as_flag(value): Space({}) for value in form}
    is_range = isinstance(form, dict) and {"low", "high"} <= form.keys() <= {"low", "high", "log", "step"}
    require(is_range, f"In the space, {key} must be {_FORMS}.")
    numbers = {name: form[name] for name in form.keys() - {"log"}}
    try:
        if all(isinstance(number, int) for number in numbers.values()):
            return IntDistribution(**numbers, log=bool(form.get("log")))
        # YAML reads 1e-4 as text.
        return FloatDistribution(**{name: float(number) for name, number in numbers.items()}, log=bool(form.get("log")))
    except (TypeError, ValueError) as error:
        raise LightrecError(f"In the space, the range of {key} is wrong: {error}") from error


def _as_flag(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value, default=str)
