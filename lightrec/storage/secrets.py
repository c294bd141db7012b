"""Keeping credentials out of what a run stores, and ids out of what it shows."""

import re
from typing import Any

_SECRET_NAME = re.compile(r"(api_?key|token|password|secret|credentials?)$", re.IGNORECASE)
_LOGIN_IN_ADDRESS = re.compile(r"(?<=://)[^/@\s]+@")


def without_sql(config: dict[str, Any]) -> dict[str, Any]:
    """Return a flat config without the text of its SQL, which may hold users' ids."""
    return config | {key: "(not shown)" for key in ("data.where", "data.query", "data.value") if config.get(key)}


def without_secrets(settings: Any) -> Any:
    """A secret's key is left out, so that its owner looks in the environment when the config is used again."""
    if isinstance(settings, dict):
        return {key: without_secrets(value) for key, value in settings.items() if not _SECRET_NAME.search(str(key))}
    if isinstance(settings, list):
        return list(map(without_secrets, settings))
    return _LOGIN_IN_ADDRESS.sub("", settings) if isinstance(settings, str) else settings
