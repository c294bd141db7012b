"""What the user has set, from `--config` names, files and flags."""

import copy
import json
import re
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
_PARTS = {f"model.{kind}" for kind in ("encoder", "scorer", "ranking_scorer", "loss", "sampler", "selector")}
_TRAINING = re.compile(r"model\.\w+|data\.batch_size|trainer\.max_epochs")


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
        return {_as_flag(key): value for key, value in values.items()}

    def leftovers(self) -> tuple[list[str], dict[str, Any]]:
        """Return the configs' plugins that something later replaces, and the training settings that stay from those."""
        names, kept, final = [], dict[str, Any](), self.by_key()
        for place, config in enumerate(self.configs):
            own, later = Settings([config]).by_key(), Settings(self.configs[place + 1 :], self.flags).by_key()
            if replaced := [key for key in self._replaced(place) if key in own and key in _PARTS]:
                names += [class_name(own[key]) for key in replaced]
                kept |= {key: final[key] for key in own if _TRAINING.fullmatch(key) and key not in {*later, *_PARTS}}
        return names, kept

    def _replaced(self, place: int) -> list[str]:
        """Return the keys of the model's plugins that are replaced after this config, by those of another class."""
        so_far, final = Settings(self.configs[: place + 1]).by_key(), self.by_key()
        keys = (key for key in so_far if key.startswith("model."))
        return [key for key in keys if class_name(so_far[key]) != class_name(final[key]) != ""]

    def without_model(self) -> "Settings":
        """Leave out the settings of the model's plugins, which cannot be checked until the plan has chosen them."""
        configs = [{key: of for key, of in config.items() if not _is_of_model(key)} for config in self.configs]
        pairs = [(key, text) for key, text in _pairs(self.flags) if not (_is_of_model(key[2:]) and key.count(".") > 1)]
        return Settings(configs, [key if text is None else f"{key}={text}" for key, text in pairs])

    def arguments(self, planned: Config | None = None) -> list[str]:
        """Spell these settings for the parser, on top of a plan's config if there is one."""
        arguments = []
        configs = [_without_settings_of(config, self._replaced(place)) for place, config in enumerate(self.configs)]
        for config in copy.deepcopy([*([planned] if planned else []), *configs]):
            # Inside a config, a dotted key can silently put a plugin back to its default class. As a flag it is safe.
            keys = [*((key, config.pop(key)) for key in TOP_LEVEL_KEYS if key in config), *_pop_dotted_keys(config)]
            arguments += [f"--config={as_text(config)}", *(f"--{key}={as_text(value)}" for key, value in keys)]
        return list(map(respelt, with_one_plateau([*arguments, *self.flags])))


def class_name(plugin: Any) -> str:
    """Return the class of a plugin as a config or a flag gives it, or an empty text if it names none."""
    return str(plugin.get("class_path", "") if isinstance(plugin, dict) else plugin).rpartition(".")[2]


def _as_flag(key: str) -> str:
    return key.replace(".init_args", "").removesuffix(".class_path")


def _without_settings_of(config: Config, plugins: Sequence[str], prefix: str = "") -> Config:
    """Drop the settings of the plugins with these keys, or the parser would hand them on to their replacements."""
    kept = {}
    for name, value in config.items():
        key = _as_flag(f"{prefix}{name}")
        if not key.startswith(tuple(f"{plugin}." for plugin in plugins)):
            kept[name] = _without_settings_of(value, plugins, f"{key}.") if isinstance(value, dict) else value
    return kept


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
