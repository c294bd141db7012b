"""Notes, warnings and errors as plain lines on standard error."""

import logging
import os
import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stderr
from typing import Any

from lightrec.errors import LightrecWarning
from lightrec.support.text import printable
from lightrec.support.urls import without_password

# What Lightning says about things that lightrec does on purpose, or that users cannot change.
_NOISE = (
    r".*configure_optimizers` returned `None`",
    r".*Total length of `(range|CombinedLoader|UserBatches)`",
    r".*treespec, LeafSpec",
    r".*smaller than the logging interval",
    r".*sync_dist=True",
    r".*args parameter is intended to run from within Python",
    r"(?s).*(``instantiate_classes`` was deprecated|only one JsonargparseDeprecationWarning)",
)
_CHATTY = ("fabric.utilities.seed", "fabric.utilities.distributed", "pytorch.utilities.rank_zero")


def error(message: str) -> None:
    print(f"Error: {printable(message)}", file=sys.stderr)


@contextmanager
def notes_shown(notes: bool = True) -> Iterator[None]:
    """Show lightrec's notes, and hush Lightning's chatter."""
    ours, handler = logging.getLogger("lightrec"), logging.StreamHandler(sys.stderr)
    handler.setFormatter(_Printable())
    is_helper = any(os.environ.get(name, "0") != "0" for name in ("RANK", "LOCAL_RANK", "NODE_RANK"))
    level, chatty = ours.level, [logging.getLogger(f"lightning.{name}") for name in _CHATTY]
    ours.setLevel(logging.INFO if notes and not is_helper else logging.WARNING)
    ours.addHandler(handler)
    for logger in chatty:
        logger.addFilter(_is_warning)
    try:
        with warnings.catch_warnings():
            for pattern in _NOISE:
                warnings.filterwarnings("ignore", pattern)
            yield
    finally:
        ours.removeHandler(handler)
        ours.setLevel(level)
        for logger in chatty:
            logger.removeFilter(_is_warning)


@contextmanager
def plain_messages(notes: bool = True) -> Iterator[None]:
    """The same, with all warnings as plain lines."""
    with notes_shown(notes):
        warnings.showwarning = _show_warning
        warnings.simplefilter("always", LightrecWarning)
        yield


@contextmanager
def passwords_hidden(arguments: list[str]) -> Iterator[None]:
    """Keep the passwords in these arguments off standard error, where a parser repeats what it does not know."""
    with redirect_stderr(sys.stderr if without_password(arguments) == arguments else _Censored(sys.stderr)):
        yield


class _Censored:
    def __init__(self, stream: Any) -> None:
        self._stream = stream

    def write(self, text: str) -> int:
        return self._stream.write(without_password(text))

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)


class _Printable(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        return printable(record.getMessage())


def _is_warning(record: logging.LogRecord) -> bool:
    return record.levelno >= logging.WARNING


def _show_warning(message: Warning | str, *_: Any, **__: Any) -> None:
    print(f"Warning: {printable(str(message))}", file=sys.stderr)
