"""From `--config` names and files to arguments for the parser."""

import copy
import json
import re
import warnings
from collections.abc import Iterator, Sequence
from functools import cache
from importlib.metadata import entry_points
from importlib.resources import files
from importlib.resources.abc import Traversable
from pathlib import Path
from typing import Any

from lightrec.errors import LightrecWarning, require, suggest
from lightrec.plugin import registry
from lightrec.storage.flat import flat_config
from lightrec.training.config.optimizers import TOP_LEVEL_KEYS, respelt, with_one_plateau
from lightrec.training.config.yaml_files import read_yaml

# A stored config has a class path as it was typed, which may be through a private module of the first release.
_MOVED = r"\blightrec\.encoders\.(ease|knn|popular|rp3beta|spectral)\b"
_RENAMED = {"curriculum": "lightgcn-dns"}


def config_arguments(names: Sequence[str], flags: Sequence[str] = ()) -> list[str]:
    """Arguments that apply these configs and then the flags, on top of `default` if nothing names an encoder."""
    configs = [_load(name) for name in names]
    if not any(map(_names_encoder, configs)) and "--model.encoder" not in (flag.split("=")[0] for flag in flags):
        configs.insert(0, _load("default"))
    arguments = []
    for config in configs:
        if config.pop("format_version", None) == 1:  # which had no such key
            arguments.append("--data.protocol=1")
        # Inside a config, a dotted key can silently put a plugin back to its default class. As a flag it is safe.
        keys = [*((key, config.pop(key)) for key in TOP_LEVEL_KEYS if key in config), *_pop_dotted_keys(config)]
        dotted = [f"--{key}={as_text(value)}" for key, value in keys]
        arguments += [f"--config={as_text(config)}", *dotted]
    return [
        respelt(re.sub(_MOVED, "lightrec.encoders", argument)) for argument in with_one_plateau([*arguments, *flags])
    ]


def keys_set_over_default(names: Sequence[str], flags: Sequence[str]) -> set[str] | None:
    """The dotted keys that these set, without `init_args`. None if they name an encoder, and so replace `default`."""
    configs = [_load(name) for name in names if name != "default" or Path(name).is_file()]
    keys = {flag[2:].split("=")[0].rstrip("+") for flag in flags if flag.startswith("--")}
    if any(map(_names_encoder, configs)) or keys & {"model", "model.encoder"}:
        return None
    keys = keys.union(*(flat_config(as_text(config)) for config in configs))
    return {key.replace(".init_args", "") for key in keys}


@cache
def presets() -> dict[str, Traversable]:
    """The configs that lightrec and the installed plugin packages ship, by name."""
    found: dict[str, Traversable] = {}
    for point in entry_points(group="lightrec.presets"):
        try:
            found.update(_yaml_files(files(point.module)))
        except (Exception, SystemExit) as error:
            warnings.warn(f"The presets in {point.module} were skipped: {error!r}", LightrecWarning, stacklevel=2)
    found.update(_yaml_files(files("lightrec.configs")))
    return found | {earlier: found[name] for earlier, name in _RENAMED.items()}


def _names_encoder(config: dict[str, Any]) -> bool:
    model = config.get("model")
    encoder = config.get("model.encoder", model.get("encoder") if isinstance(model, dict) else model)
    return isinstance(encoder, str) or (isinstance(encoder, dict) and "class_path" in encoder)


def _yaml_files(folder: Traversable, prefix: str = "") -> Iterator[tuple[str, Traversable]]:
    for child in folder.iterdir():
        if child.is_dir():
            yield from _yaml_files(child, f"{prefix}{child.name}/")
        elif child.name.endswith(".yaml"):
            yield prefix + child.name.removesuffix(".yaml"), child


def _load(name: str) -> dict[str, Any]:
    if Path(name).is_file():
        return read_yaml(Path(name), name)
    if Path(name).exists() and not Path(name).is_dir():
        return copy.deepcopy(_from_pipe(name, Path(name).stat().st_ino))
    shipped = presets()
    folded = {re.sub("/.*", "/...", preset) for preset in shipped}
    require(name in shipped, f"{name} is neither a config file nor a preset. {suggest(name, shipped, folded)}")
    return _with_built_in_paths(read_yaml(shipped[name], name))


@cache
def _from_pipe(name: str, inode: int) -> dict[str, Any]:
    """It can be read only once."""
    return read_yaml(Path(name), name)


def _with_built_in_paths(value: Any) -> Any:
    """Spell out built-in plugins, so that a package that reuses one's name cannot break a preset."""
    if isinstance(value, dict):
        return {key: _with_built_in_paths(inner) for key, inner in value.items()}
    if isinstance(value, list):
        return list(map(_with_built_in_paths, value))
    built_in = (entry for entry in registry.installed() if entry.package == "lightrec")
    return next((entry.class_path for entry in built_in if entry.name == value), value)


def _pop_dotted_keys(config: dict[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for key in list(config):
        if "." in str(key):
            yield f"{prefix}{key}", config.pop(key)
        elif isinstance(config[key], dict) and config[key]:
            yield from _pop_dotted_keys(config[key], f"{prefix}{key}.")
            if not config[key]:
                del config[key]


def as_text(value: Any) -> str:
    if not isinstance(value, dict | list | None):
        return str(value)
    # The parser first tries it as a path, which the locale must be able to spell. YAML reads these escapes.
    return json.dumps(value, default=str, ensure_ascii=False).encode("ascii", "backslashreplace").decode()
