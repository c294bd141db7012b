"""A line now and then from a stage that takes long."""

import logging
import threading
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any, TypeVar

from lightrec.support import budget

log = logging.getLogger(__name__)

T = TypeVar("T")

_SECONDS_PER_LINE = 10.0
_CHUNKS_TO_JUDGE = 8  # after which their pace tells how long all will take


@dataclass
class _Stage:
    name: str
    inner: "_Stage | None" = None
    started: float = field(default_factory=time.monotonic)
    done: float | None = None  # the share of its present loop

    def line(self) -> str:
        if (inner := self.inner) is not None:
            return inner.line()
        share = "" if (done := self.done) is None else f", {done:.0%} of this pass"
        return f"{self.name}: {time.monotonic() - self.started:.0f} s{share}." if self.name else ""


_STAGE = ContextVar[_Stage | None]("stage", default=None)


@contextmanager
def stage(name: str) -> Iterator[None]:
    """Say every few seconds that this work goes on, unless a stage within it does. One without a name is silent."""
    outer, own, ended = _STAGE.get(), _Stage(name), threading.Event()

    def speak() -> None:
        while not ended.wait(_SECONDS_PER_LINE):
            if line := own.line():
                log.info("%s", line)

    if outer is None:
        threading.Thread(target=speak, daemon=True).start()
    else:
        outer.inner = own
    token = _STAGE.set(own)
    try:
        yield
    finally:
        _STAGE.reset(token)
        ended.set()
        if outer is not None:
            outer.inner = None


def tracked(chunks: Sequence[T]) -> Iterator[T]:
    """Yield the chunks of a long loop, for the stage to tell how far it is and for a budget to cut it short."""
    return counted_off(chunks, len(chunks), lambda chunk: 1)


def counted_off(chunks: Iterable[T], total: int, size: Callable[[Any], int] = len) -> Iterator[T]:
    """Yield chunks as `tracked` does, when their sizes add up to about this total."""
    own, started, done = _STAGE.get(), time.monotonic(), 0.0
    shown = own if own and own.done is None else _Stage("")  # only the outermost loop shows
    try:
        for place, chunk in enumerate(chunks):
            shown.done = done
            needed = (time.monotonic() - started) * (1 - done) / done if place >= _CHUNKS_TO_JUDGE and done else 0
            budget.check(needed / 2)  # later chunks may be the cheaper ones
            yield chunk
            done = min(done + size(chunk) / max(total, 1), 1)
    finally:
        shown.done = None
