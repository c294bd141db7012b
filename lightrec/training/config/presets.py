"""The configs that lightrec and the installed plugin packages ship."""

import re
from collections.abc import Iterator
from functools import cache
from importlib.metadata import entry_points
from importlib.resources import files
from importlib.resources.abc import Traversable
from typing import Any

from lightrec.errors import require, suggest, warn
from lightrec.plugin import registry
from lightrec.training.config.yaml_files import read_yaml


@cache
def presets() -> dict[str, Traversable]:
    """Find the file of every preset, by its name."""
    found: dict[str, Traversable] = {}
    for point in entry_points(group="lightrec.presets"):
        try:
            found.update(_yaml_files(files(point.module)))
        except (Exception, SystemExit) as error:
            warn(f"The presets in {point.module} were skipped: {error!r}")
    return found | dict(_yaml_files(files("lightrec.configs")))


def preset(name: str) -> dict[str, Any]:
    """Read the preset of this name."""
    shipped = presets()
    folded = {re.sub("/.*", "/...", known) for known in shipped}
    require(name in shipped, f"{name} is neither a config file nor a preset. {suggest(name, shipped, folded)}")
    return _with_built_in_paths(read_yaml(shipped[name], name))


def _yaml_files(folder: Traversable, prefix: str = "") -> Iterator[tuple[str, Traversable]]:
    for child in folder.iterdir():
        if child.is_dir():
            yield from _yaml_files(child, f"{prefix}{child.name}/")
        elif child.name.endswith(".yaml"):
            yield prefix + child.name.removesuffix(".yaml"), child


def _with_built_in_paths(value: Any, kind: str | None = None) -> Any:
    """Spell out built-in plugins, so that a package that reuses one's name cannot break a preset.

    Args:
        kind: The kind of plugin that the value's key names, if it names one.
    """
    if isinstance(value, dict):
        kinds = {key: kind if key == "class_path" else registry.kind_of(str(key)) for key in value}
        return {key: _with_built_in_paths(inner, kinds[key]) for key, inner in value.items()}
    if isinstance(value, list):
        return [_with_built_in_paths(inner, kind) for inner in value]
    built_in = (of for of in registry.installed() if of.package == "lightrec" and kind in (None, of.plugin.kind))
    return next((entry.class_path for entry in built_in if entry.name == value), value)
