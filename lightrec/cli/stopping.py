"""Ctrl-C and SIGTERM, which stop a command at once and say how to carry on."""

import shlex
import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


class Stopped(BaseException):
    """Lightning passes this on as it is. It would end a terminated fit with the status of a success."""

    def __init__(self, number: int) -> None:
        self.status = 128 + number


@contextmanager
def stoppable() -> Iterator[None]:
    received: list[int] = []

    def stop(number: int, frame: object) -> None:
        received.append(number)
        raise Stopped(number)

    heeded = [number for number in (signal.SIGINT, signal.SIGTERM) if signal.getsignal(number) != signal.SIG_IGN]
    earlier = {number: signal.signal(number, stop) for number in heeded}
    try:
        yield
    except Exception:
        if not received:
            raise
        raise Stopped(received[0]) from None  # an import that is cut off may fail in a way of its own
    finally:
        for number, handler in earlier.items():
            signal.signal(number, handler)


@contextmanager
def resumable(command: str, folder: Path) -> Iterator[None]:
    try:
        yield
    except Stopped:
        print(f"Stopped. To carry on: lightrec {command} --resume {shlex.quote(str(folder))}", file=sys.stderr)
        raise
