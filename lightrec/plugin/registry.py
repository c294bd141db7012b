"""Finding plugins through entry points, and turning them into plain values and back."""

import importlib
import itertools
import os
import sys
import traceback
from dataclasses import dataclass
from functools import cache, partial
from importlib.machinery import PathFinder
from importlib.metadata import EntryPoint, distributions, entry_points
from pathlib import PurePath
from typing import Any

from lightrec.errors import LightrecError, require, suggest, warn
from lightrec.plugin.base import Default, Plugin
from lightrec.plugin.factories import class_of, is_factory_class, keywords_of

GROUPS = {
    "encoder": "lightrec.encoders",
    "feature_encoder": "lightrec.feature_encoders",
    "scorer": "lightrec.scorers",
    "loss": "lightrec.losses",
    "sampler": "lightrec.samplers",
    "selector": "lightrec.selectors",
    "pacing": "lightrec.pacings",
    "reranker": "lightrec.rerankers",
    "signal": "lightrec.signals",
    "metric": "lightrec.metrics",
}
HOW_TO_TRUST = "If you trust that code, put its folder on PYTHONPATH, as in: PYTHONPATH=. lightrec ..."


@dataclass(frozen=True)
class Entry:
    """An installed plugin. Configs know it by its class name."""

    plugin: type[Plugin]
    package: str
    class_path: str

    @property
    def name(self) -> str:
        return self.plugin.__name__


@cache
def installed() -> tuple[Entry, ...]:
    """Import every registered plugin. One that fails gives a warning and is passed over."""
    points = [(kind, point) for kind, group in GROUPS.items() for point in entry_points(group=group)]
    return tuple(filter(None, itertools.starmap(_entry, sorted(points, key=lambda of: of[1].name))))


def find(name: str, kind: str | None = None) -> Entry:
    """Find the one installed plugin of this name and, if given, this kind."""
    of_kind = [entry for entry in installed() if kind in (None, entry.plugin.kind)]
    kind = kind or "plugin"
    matches = [entry for entry in of_kind if entry.name == name]
    require(matches, f"No {kind} is named {name!r}. {suggest(name, (entry.name for entry in of_kind))}")
    rivals = " and ".join(f"{entry.class_path} (package {entry.package})" for entry in matches)
    require(len(matches) == 1, f"The {kind} name {name} is taken by {rivals}. Give the full class path.")
    return matches[0]


def kind_of(key: str) -> str | None:
    """Return the kind of plugin that a config key such as `model.ranking_scorer` holds, if its name tells."""
    return max((kind for kind in GROUPS if key.rstrip("s+").endswith(kind.rstrip("s"))), key=len, default=None)


def describe(value: Any) -> Any:
    """Turn a plugin, or one of its settings, into plain values.

    A registered plugin is known by its package and name, so that a later version may move its code.
    """
    value = Default.build(value)
    if isinstance(value, Plugin):
        plugin = type(value)
        entry = next((entry for entry in installed() if entry.plugin is plugin), None)
        origin = {"package": entry.package} if entry else {"module": plugin.__module__}
        return {"plugin": plugin.__name__, "kind": plugin.kind, **origin, "settings": describe(value._settings)}
    if kind := class_of(value):
        return {"factory": kind.__name__, "module": kind.__module__, "settings": describe(keywords_of(value))}
    if isinstance(value, dict):
        return {describe(key): describe(inner) for key, inner in value.items()}
    if isinstance(value, list | tuple) and not hasattr(value, "_fields"):  # a named tuple would lose its names
        return (list if isinstance(value, list) else tuple)(map(describe, value))
    if isinstance(value, PurePath):
        return str(value)
    for plain in (bool, int, float, str):  # subclasses, such as NumPy's float64, would not load safely
        if isinstance(value, plain):
            return plain(value)
    require(value is None, f"The setting {value!r} cannot be saved. Use numbers, text, lists, dicts or plugins.")
    return None


def rebuild(value: Any, to_serve: bool = False) -> Any:
    """Build what `describe` turned into plain values. Only plugins, optimisers and schedulers are ever called.

    Args:
        to_serve: Whether to leave out the settings that only training reads, whose packages a server may lack.
    """
    if isinstance(value, dict) and value.keys() >= {"plugin", "kind", "settings"}:
        plugin = _described_class(value)
        left_out = dict.fromkeys(plugin.training_settings if to_serve else ())
        return plugin(**rebuild(value["settings"] | left_out, to_serve))
    if isinstance(value, dict) and value.keys() == {"factory", "module", "settings"}:
        kind = _trusted_class(value["module"], value["factory"], "class")
        require(is_factory_class(kind), f"{value['module']}.{value['factory']} is no optimiser or scheduler.")
        return partial(kind, **rebuild(value["settings"]))
    if isinstance(value, dict):
        return {key: rebuild(inner, to_serve) for key, inner in value.items()}
    if isinstance(value, list | tuple):
        return type(value)(rebuild(inner, to_serve) for inner in value)
    return value


def _trusted_class(module: str, name: str, noun: str) -> Any:
    """Import what a run names by its module. The caller must check what it is before calling it."""
    if not _is_trusted(module):
        raise LightrecError(f"This run uses the {noun} {module}.{name}, which is not installed. {HOW_TO_TRUST}")
    try:
        return getattr(importlib.import_module(module), name)
    except (ImportError, AttributeError) as error:
        raise LightrecError(f"This run uses the {noun} {module}.{name}, which cannot be imported: {error}") from error


def _entry(kind: str, point: EntryPoint) -> Entry | None:
    package = point.dist.name if point.dist else point.module
    try:
        return Entry(_checked(point.load(), kind, point.value), package, f"{point.module}.{point.attr}")
    except (Exception, SystemExit) as error:
        last = traceback.extract_tb(error.__traceback__)[-1]
        where = f"{error!r}, at {last.filename}:{last.lineno}"
        warn(f"The {kind} {point.name} of the package {package} is broken and was skipped: {where}")
        return None


def _described_class(description: dict[str, Any]) -> type[Plugin]:
    """Imports no more than it must, so that a run does not wait for every installed plugin."""
    name, kind = description["plugin"], description["kind"]
    if "package" not in description:
        module = description["module"]
        return _checked(_trusted_class(module, name, kind), kind, f"{module}.{name}")
    package = description["package"]
    points = [point for of in distributions(name=package) for point in of.entry_points.select(group=GROUPS[kind])]
    for point in sorted(points, key=lambda point: point.attr != name):
        if (entry := _entry(kind, point)) and entry.name == name:
            return entry.plugin
    raise LightrecError(f"This run uses the {kind} {name}, which is missing. Install the package {package}.")


def _is_trusted(module: str) -> bool:
    """Importing runs code, so a run cannot choose it: the user has, by importing it or by naming its folder."""
    folders = [folder for folder in os.environ.get("PYTHONPATH", "").split(os.pathsep) if folder]
    return module in sys.modules or PathFinder.find_spec(module.partition(".")[0], folders) is not None


def _checked(plugin: Any, kind: str, name: str) -> type[Plugin]:
    is_plugin = isinstance(plugin, type) and issubclass(plugin, Plugin) and getattr(plugin, "kind", "") == kind
    require(is_plugin, f"{name} is not a subclass of lightrec.{kind.title().replace('_', '')}.")
    return plugin
