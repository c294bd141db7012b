"""Keeping the credentials of loggers and callbacks out of what a run stores and shows."""

import re
from typing import Any

_SECRET_NAME = re.compile(r"(api_?key|token|password|secret|credentials?)$", re.IGNORECASE)
_LOGIN_IN_ADDRESS = re.compile(r"(?<=://)[^/@\s]+@")


def without_secrets(settings: Any) -> Any:
    """A secret's key is left out, so that its owner looks in the environment when the config is used again."""
    if isinstance(settings, dict):
        return {key: without_secrets(value) for key, value in settings.items() if not _SECRET_NAME.search(str(key))}
    if isinstance(settings, list):
        return list(map(without_secrets, settings))
    return _LOGIN_IN_ADDRESS.sub("", settings) if isinstance(settings, str) else settings
