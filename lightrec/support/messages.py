"""Notes, warnings and errors as plain lines on standard error."""

import logging
import os
import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from lightrec.errors import LightrecWarning
from lightrec.support.text import printable

# What Lightning says about things that lightrec does on purpose, or that users cannot change.
_NOISE = (
    r".*configure_optimizers` returned `None`",
    r".*training_step` returned `None`",
    r".*treespec, LeafSpec",
    r".*smaller than the logging interval",
    r".*sync_dist=True",
    r".*`broadcast_buffers` is deprecated",
    r"(?s).*(``instantiate_classes`` was deprecated|only one JsonargparseDeprecationWarning)",
)


def error(message: str) -> None:
    print(f"Error: {printable(message)}", file=sys.stderr)


@contextmanager
def plain_messages(notes: bool = True) -> Iterator[None]:
    """Show lightrec's notes and all warnings without their source lines, and hush Lightning's chatter."""
    ours, handler = logging.getLogger("lightrec"), logging.StreamHandler(sys.stderr)
    handler.setFormatter(_Printable())
    is_helper = any(os.environ.get(name, "0") != "0" for name in ("RANK", "LOCAL_RANK", "NODE_RANK"))
    ours.setLevel(logging.INFO if notes and not is_helper else logging.WARNING)
    ours.addHandler(handler)
    for name in ("fabric.utilities.seed", "fabric.utilities.distributed", "pytorch.utilities.rank_zero"):
        logging.getLogger(f"lightning.{name}").addFilter(_is_warning)
    try:
        with warnings.catch_warnings():
            warnings.showwarning = _show_warning
            warnings.simplefilter("always", LightrecWarning)
            for pattern in _NOISE:
                warnings.filterwarnings("ignore", pattern)
            yield
    finally:
        ours.removeHandler(handler)


class _Printable(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        return printable(record.getMessage())


def _is_warning(record: logging.LogRecord) -> bool:
    return record.levelno >= logging.WARNING


def _show_warning(message: Warning | str, *_: Any, **__: Any) -> None:
    print(f"Warning: {printable(str(message))}", file=sys.stderr)
