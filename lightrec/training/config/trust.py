"""Stored settings may be someone else's, so they choose no class for the Trainer to build and no place to log to."""

import logging
import re
import shlex
from pathlib import Path

from lightrec.errors import require
from lightrec.support.urls import sqlite_file, urls_in
from lightrec.training.config.arguments import Config, Settings, with_log_named

log = logging.getLogger(__name__)

_LOGGING = ("trainer.logger", "trainer.profiler", "trainer.default_root_dir", "wandb.project")
# A whole section may be given as the name of another file.
_ALWAYS = (*_LOGGING, "trainer.callbacks", "trainer.plugins", "trainer", "wandb", "config")
_UNLESS_BY_NAME = ("trainer.strategy", "trainer.accelerator")


def untrusted_keys(settings: Settings) -> list[str]:
    """Return the keys, such as `trainer.callbacks`, by which these settings choose such a class or place."""
    return sorted(
        {
            head
            for key, value in settings.by_key().items()
            if value
            and (
                (head := _head(key)) in _ALWAYS
                or (head in _UNLESS_BY_NAME and not (key == head and re.fullmatch(r"[a-z\d_]+", str(value))))
            )
        }
    )


def databases(settings: Settings) -> list[str]:
    """Return the keys that name a server, which would be sent the user's own password."""
    by_key = Settings(settings.configs, with_log_named(settings.flags)).by_key()
    return [
        key for key, value in by_key.items() if key.startswith("data") and not all(map(sqlite_file, urls_in(value)))
    ]


def for_resume(settings: Settings, file: Path) -> Settings:
    """Take the untrusted keys out of the first config, which is the run's own `file`.

    A fit can go on without logging. It might train otherwise without the others, so the user must give those anew.
    """
    stored, own = settings.configs[0], Settings(settings.configs[1:], settings.flags)
    untrusted, given = untrusted_keys(Settings([stored])), set(map(_head, own.by_key()))
    kept: Config = {key: value for key, value in stored.items() if key != "wandb"}
    if isinstance(trainer := stored.get("trainer"), dict):
        kept["trainer"] = {key: value for key, value in trainer.items() if f"trainer.{key}" not in untrusted}
    missing = [key for key in untrusted if key not in given]
    refused = untrusted_keys(Settings([kept])) or [key for key in missing if key not in _LOGGING]
    remedy = f"If you trust the run, add --config {shlex.quote(str(file))}."
    require(
        not refused,
        f"{file} sets {' and '.join(refused)}, which a resume never builds on a run's word. {remedy} "
        "Or else give a value of your own, as in --trainer.callbacks null.",
    )
    if missing:
        log.info("Carrying on without the run's %s. %s", " and ".join(missing), remedy)
    return Settings([kept, *own.configs], own.flags)


def _head(key: str) -> str:
    return ".".join(key.split(".")[:2]).rstrip("+")
