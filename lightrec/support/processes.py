"""Dividing a loop among the processes of a distributed fit."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, TypeVar

import torch
import torch.distributed as dist

from lightrec.support.progress import tracked

T = TypeVar("T")
R = TypeVar("R")

_DEVICE = ContextVar[torch.device | None]("device", default=None)


@contextmanager
def together(device: torch.device | None) -> Iterator[None]:
    """Promise that all processes run the same code on the same data, each on its own device. None ends the promise."""
    token = _DEVICE.set(device)
    try:
        yield
    finally:
        _DEVICE.reset(token)


def divided(work: Callable[[T], R], chunks: Sequence[T]) -> list[R]:
    """Return the result of each chunk. Processes that are `together` each work out some, and all get them all."""
    if _DEVICE.get() is None or len(chunks) < 2:
        return [work(chunk) for chunk in tracked(chunks)]
    count = dist.get_world_size()
    with together(None):
        own = [work(chunk) for chunk in tracked(chunks[dist.get_rank() :: count])]
    by_process = of_all(own)
    return [by_process[place % count][place // count] for place in range(len(chunks))]


def of_all(value: T) -> list[T]:
    """Return the value that each of the processes that are `together` has, or else this one's alone."""
    if (device := _DEVICE.get()) is None:
        return [value]
    values: list[Any] = [None] * dist.get_world_size()
    dist.all_gather_object(values, _moved(value, torch.device("cpu")))
    return _moved(values, device)


def _moved(value: Any, device: torch.device) -> Any:
    """Move a tensor, or those in plain lists and tuples."""
    if isinstance(value, list | tuple):
        return type(value)(_moved(of, device) for of in value)
    return value.to(device) if isinstance(value, torch.Tensor) else value
