"""A time budget, which each stage shares out among its own."""

import logging
import math
import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from contextvars import ContextVar
from typing import TypeVar

log = logging.getLogger(__name__)

T = TypeVar("T")

_STARTED = ContextVar[float | None]("started", default=None)
_DEADLINE = ContextVar("deadline", default=math.inf)
_IS_OPTIONAL = ContextVar("is_optional", default=False)
_SLACK = 1.25
_DOUBTED: set[float] = set()  # the deadlines that have had their warning


class OutOfTime(Exception):
    """Ends work that is `optional`."""


def command_started() -> AbstractContextManager[None]:
    """Count a budget from now, so that it covers the imports that follow."""
    return _setting(_STARTED, time.monotonic())


def start() -> float:
    """Return when the command started, or in a program of the user's own, now."""
    return _STARTED.get() or time.monotonic()


def until(deadline: float | None) -> AbstractContextManager[None]:
    """Have the work end by this reading of `time.monotonic`, if there is one."""
    return _setting(_DEADLINE, math.inf if deadline is None else deadline)


def share(part: float) -> AbstractContextManager[None]:
    """Give the work this part of the time that is left."""
    return until(time.monotonic() + part * seconds_left())


def seconds_left() -> float:
    """Return the seconds until the deadline. Without a budget they are infinite."""
    return _DEADLINE.get() - time.monotonic()


def is_late() -> bool:
    return seconds_left() < 0


def is_limited() -> bool:
    return seconds_left() < math.inf


def expect(seconds: float) -> None:
    """Say, once, if so much more work would overrun the whole budget by more than a quarter."""
    deadline, total = _DEADLINE.get(), time.monotonic() + seconds - start()
    if total > _SLACK * (deadline - start()) and deadline not in _DOUBTED:
        _DOUBTED.add(deadline)
        log.warning("The time_budget probably cannot be kept. A log of this size takes about %.0f s at least.", total)


@contextmanager
def optional(what: str) -> Iterator[None]:
    """Give up the work, and say so, at its first `check` after the deadline."""
    try:
        with _setting(_IS_OPTIONAL, True):
            yield
    except OutOfTime:
        log.info("%s is left out, to keep within time_budget.", what)


def check(seconds_needed: float = 0) -> None:
    """End optional work that needs more time than is left."""
    if _IS_OPTIONAL.get() and seconds_needed > seconds_left():
        raise OutOfTime


@contextmanager
def _setting(variable: ContextVar[T], value: T) -> Iterator[None]:
    token = variable.set(value)
    try:
        yield
    finally:
        variable.reset(token)
