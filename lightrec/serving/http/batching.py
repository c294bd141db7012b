"""Ranking together the requests that arrive together, and taking the slow ones in turn."""

import asyncio
from collections.abc import Callable, Hashable
from typing import Generic, TypeVar

from fastapi.concurrency import run_in_threadpool

T = TypeVar("T")
R = TypeVar("R")

_MOST_WAITING = 8


class Busy(Exception):
    """Too many slow requests wait already."""


class Batcher(Generic[T, R]):
    """Gathers requests until the event loop's next turn, so a lone request waits for nothing."""

    def __init__(self) -> None:
        self._open: dict[Hashable, tuple[list[T], asyncio.Task[list[R] | None]]] = {}

    async def join(self, key: Hashable, request: T, answer: Callable[[list[T]], list[R] | None]) -> R | None:
        """Return this request's share of what the first one's `answer` gives for all under this key, if anything."""

        async def answered() -> list[R] | None:
            return answer(self._open.pop(key)[0])

        if key not in self._open:
            self._open[key] = [], asyncio.create_task(answered())
        requests, batch = self._open[key]
        place = len(requests)
        requests.append(request)
        answers = await asyncio.shield(batch)
        return answers[place] if answers else None


class Turns:
    """Runs slow work in a thread, one piece at a time, so that its memory is bounded and quick requests go on."""

    def __init__(self) -> None:
        self._lock, self._waiting = asyncio.Lock(), 0

    async def run(self, work: Callable[[], R]) -> R:
        if self._waiting >= _MOST_WAITING:
            raise Busy
        self._waiting += 1
        try:
            async with self._lock:
                return await run_in_threadpool(work)
        finally:
            self._waiting -= 1
