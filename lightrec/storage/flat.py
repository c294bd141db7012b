"""Configs and results under single keys, as loggers take them."""

from collections.abc import Iterator
from typing import Any

import yaml


def flat_config(text: str | dict[str, Any]) -> dict[str, Any]:
    """Each key as its flag spells it, and each plugin by its class name."""
    config = {}
    for path, value in _leaves(yaml.safe_load(text) if isinstance(text, str) else text):
        key = ".".join(name for name in path if name not in ("class_path", "init_args"))
        config[key] = value.rpartition(".")[2] if path[-1] == "class_path" else value
    return config


def flat_results(results: dict[str, Any]) -> dict[str, Any]:
    """Such as `test/recall@20`."""
    return {"/".join(path): value for path, value in _leaves(results)}


def _leaves(tree: dict[str, Any], path: tuple[str, ...] = ()) -> Iterator[tuple[tuple[str, ...], Any]]:
    for name, value in tree.items():
        if isinstance(value, list) and any(isinstance(inner, dict) for inner in value):
            value = dict(enumerate(value))
        if isinstance(value, dict):
            yield from _leaves(value, (*path, str(name)))
        else:
            yield (*path, str(name)), value
