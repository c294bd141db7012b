"""Keeping credentials out of what a run stores, and ids out of what it shows."""

import re
from typing import Any

_SECRET_NAME = re.compile(r"(api_?key|token|password|secret|credentials?)$", re.IGNORECASE)
_LOGIN_IN_ADDRESS = re.compile(r"(?<=://)[^/@\s]+@")
_BOUND_OR_VALUE = re.compile(r"((?:<|(?<!<)>)=?\s*-?[\d.]+)|'(?:[^']|'')*'|\b\d[\d.]*")


def without_ids(config: dict[str, Any]) -> dict[str, Any]:
    """Return a flat config whose SQL has lost its values, which may be users' ids. Numeric bounds stay."""
    texts = {key: text for key in ("data.where", "data.query", "data.value") if (text := config.get(key))}
    return config | {key: _BOUND_OR_VALUE.sub(lambda found: found[1] or "?", text) for key, text in texts.items()}


def without_secrets(settings: Any) -> Any:
    """A secret's key is left out, so that its owner looks in the environment when the config is used again."""
    if isinstance(settings, dict):
        return {key: without_secrets(value) for key, value in settings.items() if not _SECRET_NAME.search(str(key))}
    if isinstance(settings, list):
        return list(map(without_secrets, settings))
    return _LOGIN_IN_ADDRESS.sub("", settings) if isinstance(settings, str) else settings
