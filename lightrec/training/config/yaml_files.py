"""Settings from a YAML file, within limits."""

import io
from importlib.resources.abc import Traversable
from typing import Any

import yaml

from lightrec.data.io.text import decoded
from lightrec.errors import LightrecError, require
from lightrec.storage import checkpoint

_MOST_BYTES, _DEEPEST, _MOST_VALUES = 2**20, 32, 100_000


def read_yaml(file: Traversable, name: str) -> dict[str, Any]:
    with file.open("rb") as stream:
        raw = stream.read(_MOST_BYTES + 1)
    require(len(raw) <= _MOST_BYTES, f"{name} is larger than the 1 MB that settings may take. Is it the right file?")
    text = decoded(raw, name)
    try:  # an error quotes the line of a text, which may hold a password, but not that of a stream
        config = yaml.load(io.StringIO(text) if "://" in text else text, _StrictLoader) or {}
    except yaml.YAMLError as error:
        raise LightrecError(f"{name} is not valid YAML: {' '.join(str(error).split())[:300]}") from error
    require(isinstance(config, dict), f"{name} must hold settings such as `data:` and `model:`.")
    version = config.get("format_version", 1)
    require(isinstance(version, int), f"{name}: format_version must be a whole number.")
    checkpoint.check_version(version, name)
    return config


class _StrictLoader(yaml.SafeLoader):
    """Refuses a repeated key, where YAML would drop the first without a word, and what would take for ever to walk."""

    def __init__(self, text: str | io.StringIO) -> None:
        super().__init__(text)
        self._depth = 0
        self._sizes: dict[yaml.Node, int] = {}

    def compose_node(self, parent: yaml.Node | None, index: Any) -> yaml.Node:
        is_alias, line = self.check_event(yaml.AliasEvent), self.peek_event().start_mark.line + 1
        self._depth += 1
        if self._depth > _DEEPEST:
            raise yaml.YAMLError(f"line {line} is nested more than {_DEEPEST} deep. Flatten it.")
        node = super().compose_node(parent, index)
        self._depth -= 1
        if not is_alias:
            self._sizes[node] = 1 + sum(self._sizes[child] for child in _children(node))
        if self._sizes.get(node, _MOST_VALUES + 1) > _MOST_VALUES:  # an alias within its own anchor has no size yet
            raise yaml.YAMLError(f"line {line} expands to more than {_MOST_VALUES:,} values. Use fewer aliases.")
        return node

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        seen = set()
        for key in (key for key, _ in node.value if isinstance(key, yaml.ScalarNode)):
            if key.value in seen:
                raise yaml.YAMLError(f"the key {key.value} is repeated on line {key.start_mark.line + 1}.")
            seen.add(key.value)
        return super().construct_mapping(node, deep)


def _children(node: yaml.Node) -> list[yaml.Node]:
    if isinstance(node, yaml.MappingNode):
        return [child for pair in node.value for child in pair]
    return node.value if isinstance(node, yaml.SequenceNode) else []
