"""A search space: from its YAML form to each trial's flags. See docs/deciding.md for the form."""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from optuna import Trial
from optuna.distributions import BaseDistribution, FloatDistribution, IntDistribution

from lightrec.errors import LightrecError, require

_FORMS = "a list of values, {low, high} with an optional log or step, or {choices: {VALUE: its own keys}}"


@dataclass(frozen=True)
class Space:
    """For each config key, a range, or its choices as flag text, each with the space that it opens."""

    keys: dict[str, BaseDistribution | dict[str, "Space"]]

    @classmethod
    def parse(cls, tree: dict[str, Any]) -> "Space":
        # A plugin must be chosen before its settings are.
        entries = sorted(_entries(tree), key=lambda entry: entry[0].count("."))
        return cls({key: _domain(key, form) for key, form in entries})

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


def _entries(tree: dict[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    """Sections may be nested, as in a config, or dotted."""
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
