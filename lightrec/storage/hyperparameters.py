"""The module's settings, a subclass's own among them, into a checkpoint and out again."""

import inspect
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from lightrec.errors import LightrecError, require
from lightrec.plugin import registry


def plain_settings(settings: Mapping[str, Any]) -> dict[str, Any]:
    """Return those of the settings that can be saved, as plain values."""
    plain = {}
    for name, value in settings.items():
        with suppress(LightrecError):
            plain[name] = registry.describe(value)
    return plain


def constructor_arguments(owner: type, section: dict[str, Any], given: dict[str, Any]) -> dict[str, Any]:
    """Return a checkpoint's arguments for the constructor of `owner`, with `given` in place of the saved values."""
    parameters = inspect.signature(owner.__init__).parameters  # type: ignore[misc]
    takes_any = any(parameter.kind is parameter.VAR_KEYWORD for parameter in parameters.values())

    def is_wanted(name: str) -> bool:
        return name not in given and (takes_any or name in parameters)

    lost = list(filter(is_wanted, section["unsaved_settings"]))
    require(not lost, f"The checkpoint could not hold {' and '.join(lost)}. Pass that to load_from_checkpoint again.")
    saved = {**section["settings"], **section["parts"]}
    return {name: registry.rebuild(value) for name, value in saved.items() if is_wanted(name)} | given
