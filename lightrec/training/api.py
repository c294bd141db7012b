"""`lightrec.fit`: the command, from Python."""

import sys
from collections.abc import Iterator, Sequence
from dataclasses import replace
from datetime import date
from functools import reduce
from numbers import Number
from pathlib import Path
from typing import Any, NamedTuple

from lightrec.data.datamodule import InteractionData
from lightrec.data.events import HELD_OUT
from lightrec.errors import LightrecError, require
from lightrec.plugin import Plugin, registry
from lightrec.plugin.factories import class_of, keywords_of
from lightrec.plugin.settings import settings_of
from lightrec.serving.run import Run, load
from lightrec.support.messages import notes_shown
from lightrec.training.building import PATH_KEYS, AddFrames, FitCLI, build
from lightrec.training.config.arguments import as_text
from lightrec.training.stages import run_fit


class Recipe(NamedTuple):
    """The arguments of `lightrec fit`, and what gives its data any frames."""

    arguments: list[str]
    add_frames: AddFrames | None = None

    def plus(self, *flags: str) -> "Recipe":
        """Return the recipe with these flags too, which win."""
        return self._replace(arguments=[*self.arguments, *flags])

    def build(self, **options: Any) -> FitCLI:
        return build(self.arguments, add_frames=self.add_frames, **options)


def fit(
    log: Any = None, config: str | Path | Sequence[str | Path] = "default", out: str | Path | None = None, **keys: Any
) -> Run:
    """Do all that `lightrec fit` does, and open the run.

    Args:
        log: A path, a polars or pandas frame, or a dict of those by type of event. None if
            the config names the data, or with `resume`.
        config: A preset or a file, or several, which merge from left to right.
        out: The run's folder. The default is a new one in `runs/`.
        keys: Any flag of the command: `refit=True`, `resume="runs/mine"`, `trainer={"max_epochs": 5}` or
            `**{"model.encoder.main.dim": 32}`. The keys of `data` need no section: `split="random"`. A plugin may be
            a name, a class or an instance.
    """
    recipe = recipe_of(log, config, out=out, **keys)
    with notes_shown():
        run_fit(cli := recipe.build())
    return load(cli.trainer.strategy.broadcast(cli.fit.folder))  # other processes wait here for the first


def recipe_of(
    log: Any, config: str | Path | Sequence[str | Path], out: str | Path | None = None, **keys: Any
) -> Recipe:
    """Spell the arguments of `fit` as the command's."""
    require(not isinstance(config, dict), "config names presets or files. Give a dict of settings as keys: **config.")
    of_data = settings_of(InteractionData)
    keys = {
        f"{key}_path" if key in HELD_OUT else key: value for key, value in keys.items()
    }  # as `from_frames` has them
    flags = dict(_flattened({f"data.{key}" if key in of_data else key: value for key, value in keys.items()}))
    flags |= {key: value for key, value in {"data.path": log, "out": out}.items() if value is not None}
    frames = {key: flags[key] for key in PATH_KEYS if flags.get(key) is not None}
    sources = [of for source in frames.values() for of in (source.values() if isinstance(source, dict) else [source])]
    if all(isinstance(source, str | Path) for source in sources):
        frames = {}
    tables = {role: flags.get(f"data.{role}s_path") for role in ("item", "user")}
    tables = {role: table for role, table in tables.items() if not isinstance(table, str | Path | None)}
    flags |= {f"data.{role}s_path": None for role in tables}
    flags |= dict.fromkeys(frames)  # a config that named only some of the data would be of another split
    configs = [config] if isinstance(config, str | Path) else config
    arguments = [f"--config={name}" for name in configs]
    # A plugin must be chosen before its settings are.
    arguments += [f"--{key}={as_text(spelt(flags[key]))}" for key in sorted(flags, key=lambda key: key.count("."))]

    def add_frames(data: InteractionData) -> None:
        require(data.name is None or not frames, f"Both data.name ({data.name}) and a frame are given. Add name=None.")
        data.sources |= {PATH_KEYS[key]: frame for key, frame in frames.items()}
        data.tables |= {role: replace(data.tables[role], source=table) for role, table in tables.items()}

    return Recipe(arguments, add_frames if frames or tables else None)


def _flattened(keys: dict[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for key, value in keys.items():
        if isinstance(value, dict) and value and "class_path" not in value:
            yield from _flattened(value, f"{prefix}{key}.")
        else:
            yield f"{prefix}{key}", value


def spelt(value: Any) -> Any:
    """Spell a value as a config has it, since the run stores its config, and a refit builds everything anew."""
    if isinstance(value, Run):
        return value.path
    if isinstance(value, Plugin):
        return {"class_path": spelt(type(value)), "init_args": spelt(value._settings)}
    if isinstance(value, type):
        public_paths = {entry.plugin: entry.class_path for entry in registry.installed()}
        return public_paths.get(value) or _path_of(value)
    if kind := class_of(value):
        return {"class_path": spelt(kind), "init_args": spelt(keywords_of(value))}
    if isinstance(value, dict):
        return {spelt(key): spelt(inner) for key, inner in value.items()}
    if isinstance(value, list | tuple):
        return list(map(spelt, value))
    if isinstance(value, str | Path | Number | date | None):
        return value
    raise LightrecError(
        f"A run's config cannot hold a {type(value).__name__} object. Give it as a config would, "
        '{"class_path": ..., "init_args": {...}}, or train with a Trainer of your own.'
    )


def _path_of(kind: type) -> str:
    """Return the path by which a config finds a class, which must not lead to another of the same name."""
    names = kind.__qualname__.split(".")
    found = reduce(lambda owner, name: getattr(owner, name, None), names, sys.modules.get(kind.__module__))
    require(found, f"A run names its classes, so define {kind.__name__} at the top level of a module or a notebook.")
    require(found is kind, f"{kind.__name__} has been defined again since this one was made. Give the new one.")
    return f"{kind.__module__}.{kind.__qualname__}"
