"""Ranking together the requests that have arrived together, which costs little more than ranking one."""

import asyncio
from collections.abc import Callable, Hashable
from typing import Generic, TypeVar

T = TypeVar("T")


class Batcher(Generic[T]):
    """Gathers requests until the event loop's next turn, so a lone request waits for nothing."""

    def __init__(self) -> None:
        self._open: dict[Hashable, tuple[list[str], asyncio.Task[T]]] = {}

    async def join(self, key: Hashable, user: str, rank: Callable[[list[str]], T]) -> T:
        """Return what `rank` gives for all users who join under this key. Only the first one's `rank` is called."""

        async def ranked() -> T:
            return rank(self._open.pop(key)[0])

        if key not in self._open:
            self._open[key] = [], asyncio.create_task(ranked())
        users, batch = self._open[key]
        users.append(user)
        return await asyncio.shield(batch)
