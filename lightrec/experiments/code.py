"""A digest of the code of plugins from outside lightrec, so that stored results are not taken for an edited one's."""

import dis
import hashlib
import inspect
import json
import re
import sys
from collections.abc import Iterator
from types import CodeType, FunctionType
from typing import Any

from torch import nn

from lightrec.plugin import Plugin, registry

_PLAIN = bool | int | float | str | tuple | None


def code_digest(*sources: nn.Module | dict[str, Any]) -> str:
    """Digest the outside plugins that these models hold or these spaces name. Without any, it is an empty text."""
    kinds = {type(of) for source in sources if isinstance(source, nn.Module) for of in source.modules()}
    kinds |= {type(metric) for source in sources for metric in getattr(source, "extra_metrics", ())}
    for name in re.findall(r"[\w.]+", json.dumps([of for of in sources if isinstance(of, dict)])):
        module, _, attribute = name.rpartition(".")
        kinds |= {entry.plugin for entry in registry.installed() if entry.name == name}
        kinds |= {of for of in [getattr(sys.modules.get(module), attribute, None)] if isinstance(of, type)}
    outside = {of for kind in kinds for of in kind.__mro__ if issubclass(of, Plugin) and _package(of) != "lightrec"}
    words = sorted(" ".join(_words(kind, _package(kind), set())) for kind in outside)
    return hashlib.sha256(json.dumps(words).encode()).hexdigest() if words else ""


def _package(value: Any) -> str:
    return value.__module__.partition(".")[0]


def _words(value: Any, package: str, seen: set[Any]) -> Iterator[str]:
    """Spell a value, with all that it uses of its own package. A notebook keeps no file, so this reads bytecode."""
    value = value.fget if isinstance(value, property) else inspect.unwrap(value)
    if isinstance(value, _PLAIN):
        yield re.sub(r" at 0x\w+", "", repr(value))
    elif isinstance(value, type | FunctionType) and _package(value) == package and value not in seen:
        seen.add(value)
        if isinstance(value, type):
            inner = [of for name, of in vars(value).items() if name not in ("__doc__", "__firstlineno__")]
        else:
            codes = list(_codes(value.__code__))
            yield from (f"{code.co_code.hex()} {code.co_names}" for code in codes)
            inner = [value.__defaults__, *(of for code in codes for of in code.co_consts)]
            loads = (step for code in codes for step in dis.get_instructions(code) if step.opname == "LOAD_GLOBAL")
            inner += [value.__globals__.get(step.argval) for step in loads]
        for of in inner:
            yield from _words(of, package, seen)


def _codes(code: CodeType) -> Iterator[CodeType]:
    yield code
    for inner in code.co_consts:
        if isinstance(inner, CodeType):
            yield from _codes(inner)
