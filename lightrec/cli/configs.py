"""From `--config` names and files to arguments for the parser."""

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

import yaml

from lightrec import checkpoint, registry
from lightrec.errors import LightrecError, LightrecWarning, require, suggest


def config_arguments(names: Sequence[str], flags: Sequence[str] = ()) -> list[str]:
    """Arguments that apply these configs and then the flags, on top of `default` if nothing names an encoder."""
    configs = [_load(name) for name in names]
    if not any(map(_names_encoder, configs)) and "--model.encoder" not in (flag.split("=")[0] for flag in flags):
        configs.insert(0, _load("default"))
    arguments = []
    for config in configs:
        # Inside a config, a dotted key can silently put a plugin back to its default class. As a flag it is safe.
        dotted = [f"--{key}={_as_text(value)}" for key, value in _pop_dotted_keys(config)]
        arguments += [f"--config={_as_text(config)}", *dotted]
    return [*arguments, *flags]


@cache
def presets() -> dict[str, Traversable]:
    """The configs that lightrec and the installed plugin packages ship, by name."""
    found: dict[str, Traversable] = {}
    for point in entry_points(group="lightrec.presets"):
        try:
            found.update(_yaml_files(files(point.module)))
        except (Exception, SystemExit) as error:
            warnings.warn(f"The presets in {point.module} were skipped: {error!r}", LightrecWarning, stacklevel=2)
    return found | dict(_yaml_files(files("lightrec.configs")))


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
        return parse_yaml(Path(name).read_bytes(), name)
    shipped = presets()
    folded = {re.sub("/.*", "/...", preset) for preset in shipped}
    require(name in shipped, f"{name} is neither a config file nor a preset. {suggest(name, shipped, folded)}")
    return _with_built_in_paths(parse_yaml(shipped[name].read_bytes(), name))


def parse_yaml(raw: bytes, name: str) -> dict[str, Any]:
    try:
        config = yaml.load(raw, _StrictLoader) or {}
    except yaml.YAMLError as error:
        raise LightrecError(f"{name} is not valid YAML: {' '.join(str(error).split())[:300]}") from error
    require(isinstance(config, dict), f"{name} must hold settings such as `data:` and `model:`.")
    version = config.pop("format_version", 1)
    require(isinstance(version, int), f"{name}: format_version must be a whole number.")
    checkpoint.check_version(version, name)
    return config


class _StrictLoader(yaml.SafeLoader):
    """Refuses a repeated key, where YAML would drop the first without a word."""

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        keys = [key.value for key, _ in node.value]
        for place, key in enumerate(keys):
            if key in keys[:place]:
                raise yaml.YAMLError(f"the key {key} is repeated on line {node.value[place][0].start_mark.line + 1}.")
        return super().construct_mapping(node, deep)


def _with_built_in_paths(value: Any) -> Any:
    """Spell out built-in plugins, so that a package that reuses one's name cannot break a preset."""
    if isinstance(value, dict):
        return {key: _with_built_in_paths(inner) for key, inner in value.items()}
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


def _as_text(value: Any) -> str:
    return json.dumps(value, default=str, ensure_ascii=False) if isinstance(value, dict | list | None) else str(value)
