"""What the user has set, from `--config` names, files and flags."""

import copy
import json
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any, Self

import yaml

from lightrec.errors import require
from lightrec.storage.flat import flat_config
from lightrec.storage.migrations import EARLIER_DEFAULTS, migrated_config
from lightrec.training.config.optimizers import TOP_LEVEL_KEYS, respelt, with_one_plateau
from lightrec.training.config.presets import preset
from lightrec.training.config.yaml_files import read_yaml

Config = dict[str, Any]

NO_REFIT = json.dumps({"refit": False})  # as a first config, which the user's own may overrule


@dataclass(frozen=True)
class Settings:
    """The user's configs and flags. Each config is laid over those before it, and the flags over them all."""

    configs: Sequence[Config]
    flags: Sequence[str] = ()

    @classmethod
    def read(cls, names: Sequence[str], flags: Sequence[str] = ()) -> Self:
        """Read the configs of these names. The preset `default` is no config of the user's, but a call for the plan."""
        return cls([_load(name) for name in names if name != "default" or Path(name).is_file()], flags)

    @property
    def wants_a_plan(self) -> bool:
        """Whether the model is `default`, as it is unless something names an encoder."""
        return not self.by_key().keys() & {"model", "model.encoder"}

    def by_key(self) -> dict[str, Any]:
        """Return the last value that each dotted key was given, with each plugin as its class name."""
        values = {key: value for config in self.configs for key, value in flat_config(config).items()}
        for key, text in _pairs(self.flags):
            values[key[2:]] = text
            with suppress(yaml.YAMLError):
                values[key[2:]] = yaml.safe_load(text or "")
        return {key.replace(".init_args", "").removesuffix(".class_path"): value for key, value in values.items()}

    def without_model(self) -> "Settings":
        """Leave out the settings of the model's plugins, which cannot be checked until the plan has chosen them."""
        configs = [{key: of for key, of in config.items() if not _is_of_model(key)} for config in self.configs]
        pairs = [(key, text) for key, text in _pairs(self.flags) if not (_is_of_model(key[2:]) and key.count(".") > 1)]
        return Settings(configs, [key if text is None else f"{key}={text}" for key, text in pairs])

    def arguments(self, planned: Config | None = None) -> list[str]:
        """Spell these settings for the parser, on top of a plan's config if there is one."""
        arguments = []
        for config in copy.deepcopy([*([planned] if planned else []), *self.configs]):
            # Inside a config, a dotted key can silently put a plugin back to its default class. As a flag it is safe.
            keys = [*((key, config.pop(key)) for key in TOP_LEVEL_KEYS if key in config), *_pop_dotted_keys(config)]
            arguments += [f"--config={as_text(config)}", *(f"--{key}={as_text(value)}" for key, value in keys)]
        return list(map(respelt, with_one_plateau([*arguments, *self.flags])))


def as_text(value: Any) -> str:
    """Spell a setting's value as a flag takes it."""
    if not isinstance(value, dict | list | None):
        return str(value)
    # The parser first tries it as a path, which the locale must be able to spell. YAML reads these escapes.
    return json.dumps(value, default=str, ensure_ascii=False).encode("ascii", "backslashreplace").decode()


def with_log_named(flags: Sequence[str]) -> list[str]:
    """Turn a word that is no flag, and no flag's value, into the log's path."""
    follows_a_flag = (False, *(word.startswith("-") and "=" not in word for word in flags))
    are_logs = [not (word.startswith("-") or is_value) for word, is_value in zip(flags, follows_a_flag, strict=False)]
    require(sum(are_logs) < 2, "Give one log. For several files, name their folder, or a glob in quotes.")
    return [f"--data.path={word}" if is_log else word for word, is_log in zip(flags, are_logs, strict=True)]


def _pairs(flags: Sequence[str]) -> list[tuple[str, str | None]]:
    """Pair each flag with its value, whether that follows an equals sign or stands apart."""
    pairs: list[tuple[str, str | None]] = []
    for word in flags:
        if not word.startswith("--") and pairs and pairs[-1][1] is None:
            pairs[-1] = (pairs[-1][0], word)
        else:
            key, equals, text = word.partition("=")
            pairs.append((key, text if equals else None))
    return pairs


def _is_of_model(key: Any) -> bool:
    return str(key).partition(".")[0] in ("model", *TOP_LEVEL_KEYS)


def _load(name: str) -> Config:
    if name in (NO_REFIT, EARLIER_DEFAULTS):
        return json.loads(name)
    if (path := Path(name)).exists() and not path.is_dir():
        return migrated_config(read_yaml(path, name) if path.is_file() else _from_pipe(name, path.stat().st_ino))
    return migrated_config(preset(name))


@cache
def _from_pipe(name: str, inode: int) -> Config:
    """Read a config from a pipe, which can be read only once."""
    return read_yaml(Path(name), name)


def _pop_dotted_keys(config: Config, prefix: str = "") -> Iterator[tuple[str, Any]]:
    for key in list(config):
        if "." in str(key) or str(key).endswith("+"):
            yield f"{prefix}{key}", config.pop(key)
        elif isinstance(config[key], dict) and config[key]:
            yield from _pop_dotted_keys(config[key], f"{prefix}{key}.")
            if not config[key]:
                del config[key]
