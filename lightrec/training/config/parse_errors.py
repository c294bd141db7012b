"""jsonargparse's errors, cut down to the cause and the remedy."""

import argparse
import difflib
import pkgutil
import re

import torch
from jsonargparse import ArgumentParser

from lightrec.errors import LightrecError, suggest
from lightrec.module import Recommender
from lightrec.plugin import registry
from lightrec.plugin.factories import is_factory_class
from lightrec.plugin.settings import settings_of
from lightrec.training.config.optimizers import TOP_LEVEL_KEYS

_TYPE_WORDS = {
    "int": "a whole number",
    "float": "a number",
    "bool": "true or false",
    "str": "text",
    "NoneType": "null",
    "collections.abc.Sequence": "a list, such as [10,20]",
}
_ABOUT_PATHS = "A log is given as --data.path FILE, and a glob in 'quotes'; --help lists the rest."


def explain(error: argparse.ArgumentError, parser: ArgumentParser) -> str:
    text = str(error)
    key = ".".join(re.findall(r'Parser key "([^"]+)"', text))
    unknown = re.search(r"Option '(.+)' is not accepted|does not accept option '(.+)'|arguments: (\S+)", text)
    if key.removeprefix("model.") in TOP_LEVEL_KEYS:
        problem = _about_optimizer(key, text, unknown and (unknown[1] or unknown[2]))
    elif name := re.search(r"import path string: (.*)|Multiple subclasses with name (\w+)", text):
        problem = _about_name(key, name[1] or name[2] or "", text)
    elif unknown and (owners := re.findall(r"given class_path '(.+)'", text)):
        problem = _about_plugin_setting(owners[-1], unknown[1] or unknown[2])
    elif unknown:
        group = re.search(r"Group '(.+?)'", text)
        return _about_key(unknown[1] or unknown[3] or f"{group and group[1]}.{unknown[2]}", parser)
    else:
        problem = _about_value(text) + f" {registry.HOW_TO_TRUST}" * ("No module named" in text)
    return f"{key}: {problem}" if key else problem


def _about_name(key: str, name: str, text: str) -> str:
    if not key.startswith("model."):
        return f"no class is named {name!r}. Give its full class path."
    try:
        registry.find(name, registry.kind_of(key))
    except LightrecError as error:
        return str(error)
    rivals = re.search(r"Multiple subclasses.*", text)  # one of them is not registered
    return rivals[0] if rivals else f"{name} is a plugin of another kind. `lightrec plugins` lists them by kind."


def _about_optimizer(key: str, text: str, unknown_setting: str | None) -> str:
    home = torch.optim if key.endswith("optimizer") else torch.optim.lr_scheduler
    if unknown_setting:
        return f"it has no setting {unknown_setting!r}. --{key}.help CLASS lists them."
    if missing := re.search(r"arguments are required: (.*)", text):
        return f"it needs a value for {missing[1]}."
    if "NestedArg" in text and "path string" in text:
        return f"name its class before its settings, as in --{key} {'SGD' if home is torch.optim else 'StepLR'}."
    if name := re.search(r"import path string: (.*)", text):
        known = [name for name in home.__all__ if is_factory_class(getattr(home, name))]
        return f"no class is named {name[1]!r}. {suggest(name[1], known)}"
    return f"it must name a class of {home.__name__}, or a subclass." if "subclass" in text else _about_value(text)


def _about_plugin_setting(class_path: str, setting: str) -> str:
    known, name = settings_of(pkgutil.resolve_name(class_path)), class_path.rpartition(".")[2]
    return f"{name} has no setting {setting!r}. {suggest(setting, known) if known else 'It takes none.'}"


def _about_key(typed: str, parser: ArgumentParser) -> str:
    typed = typed.lstrip("-").partition("=")[0]
    known = [key for key in parser.get_defaults().keys() if not re.search("class_path|init_args|^config$", key)]  # noqa: SIM118
    known += [f"model.{name}" for name in settings_of(Recommender)]
    name = typed.rpartition(".")[2]
    short = "".join(word[:1] for word in name.split("_")) if "_" in name else name  # learning_rate is lr
    same_name = [key for key in known if key.rpartition(".")[2] in (name, short)]
    with_word = [key for key in known if "." not in typed and name in re.split(r"[._]", key)]  # seed, epochs
    close = same_name or difflib.get_close_matches(typed, known, n=1, cutoff=0.75) or with_word
    hint = f"Did you mean {close[0]}?" if close else _ABOUT_PATHS
    return f"There is no setting {typed}. {hint}"


def _about_value(text: str) -> str:
    expected = re.findall(r"Expected a (?:<class '([\w.]+)'>|typing\.Literal\[(.*)\])", text)
    given = re.findall(r"(?:Got|Given) value: (.*)", text)
    if expected and given and "class_path" not in text.rpartition("Parser key")[2]:
        choices = (literals.replace("'", "") or _TYPE_WORDS.get(name, name) for name, literals in expected)
        positive = ["a positive number"] * ("PositiveFloat" in text)
        return f"expected {' or '.join(dict.fromkeys([*positive, *choices]))}, not {given[-1]}."
    noise = r"Parser key|Expected a path but|Does not validate|Subtypes:|Errors:|NoneType|Given value"
    return " ".join(line.strip(" -") for line in text.splitlines() if line and not re.search(noise, line))
