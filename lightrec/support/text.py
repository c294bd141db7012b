"""Keeping users' text from acting on the program that shows it."""

import re

_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")


def printable(text: str) -> str:
    r"""With the characters that a terminal would obey spelt out.

    >>> print(printable("\x1b[2Jclear"))
    \x1b[2Jclear
    """
    return _CONTROL.sub(lambda match: f"\\x{ord(match[0]):02x}", text)


def markdown_text(text: str) -> str:
    """Escaped, so that it stays text in a table's cell."""
    return re.sub(r"([\\`*_|<>\[\]~&$])", r"\\\1", text)
