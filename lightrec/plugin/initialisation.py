"""Setting up plugins whose initial weights are about to be replaced, as when a run is opened."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

import torch

_ARE_KEPT = ContextVar("are_kept", default=True)


@contextmanager
def discarded_weights() -> Iterator[None]:
    """Have the initial weights cost little meanwhile, and leave no trace in the random numbers that follow."""
    token = _ARE_KEPT.set(False)
    try:
        with torch.random.fork_rng(devices=[]):
            yield
    finally:
        _ARE_KEPT.reset(token)


def are_weights_kept() -> bool:
    """Say whether initial weights are worth any work."""
    return _ARE_KEPT.get()
