"""Telling a database's URL from a path, and keeping its password from view."""

import re
from pathlib import Path
from typing import Any
from urllib.parse import quote, unquote

from lightrec.errors import LightrecError

_SCHEME = r"[A-Za-z][\w+:]+:/"  # a Path keeps one slash of the two
# A password may hold any character, so it runs to the last @, unless it is plainly a port and a database.
_LOGIN = re.compile(rf"({_SCHEME}/?[^:/\s]*):(?!\d+/[\w.-]*(?:\?\w+=|:?\s))(.*)@")
_OPTION = re.compile(r"(?i)(?<=[?& ])(?!passfile)\w*(?:pas+w|pass|pwd|secret)\w*=[^&\n]*(?:&(?!\w+=)[^&\n]*)*&?")
_OF_FILES = r"s3[an]?|gc?s|az(ure)?|abfss?|wasbs?|adl|https?|s?ftps?|hdfs|dbfs|hf|oss|r2|file"
_SQLITE = re.compile(r"sqlite(?:\+\w+)?:///(?!:memory:)([^?]+)")


def is_url(given: Any) -> bool:
    return isinstance(given, str | Path) and re.match(_SCHEME, str(given)) is not None


def refuse_remote(given: Any) -> None:
    """Refuse the URL of a file, such as s3://bucket/log.csv. It is not repeated, since it may hold a secret."""
    if is_url(given) and re.fullmatch(_OF_FILES, scheme := str(given).partition(":")[0].lower()):
        raise LightrecError(f"A {scheme}:// URL cannot be read. Copy its files to this machine, and give their path.")


def urls_in(source: Any) -> list[str]:
    """Return the URLs among a log's sources, which may be in dicts, by part or by type of event."""
    if isinstance(source, dict):
        return [url for of in source.values() for url in urls_in(of)]
    return [str(source)] if is_url(source) else []


def sqlite_file(url: str) -> Path | None:
    """Return the file that an SQLite URL names, or None for any other URL."""
    return (found := _SQLITE.fullmatch(url)) and Path(found[1]).expanduser()


def without_password(given: Any) -> Any:
    """Take the password out of each URL in a text, or in a dict or list of texts.

    >>> without_password("postgresql://anna:p@ss/1@db:5432/shop?password=2&3&sslmode=require")
    'postgresql://anna@db:5432/shop?sslmode=require'
    """
    if isinstance(given, dict):
        return {key: without_password(value) for key, value in given.items()}
    if isinstance(given, list):
        return list(map(without_password, given))
    if not isinstance(given, str) or not re.search(rf"{_SCHEME}|\b(host|dbname)=", given):  # or libpq's own form
        return given
    text, options = _OPTION.subn("", _LOGIN.sub(r"\1@", given))
    return text.rstrip("?&") if options else text


def with_password_escaped(url: str) -> str:
    """Escape a password, so that a parser cannot take a piece of it for the host."""
    return _LOGIN.sub(lambda found: f"{found[1]}:{quote(unquote(found[2]), safe='')}@", url)
