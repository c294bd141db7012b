"""Keeping `torch.compile` out of code that it would break or slow."""

from collections.abc import Callable
from functools import wraps
from typing import ParamSpec, TypeVar

import torch

P = ParamSpec("P")
T = TypeVar("T")


def eager(function: Callable[P, T]) -> Callable[P, T]:
    """As `torch.compiler.disable`, which as a decorator would make everyone wait for the compiler to be imported."""

    def call(*args: P.args, **kwargs: P.kwargs) -> T:
        return (torch.compiler.disable(function) if torch.compiler.is_compiling() else function)(*args, **kwargs)

    call.__code__ = call.__code__.replace(co_name=function.__name__)  # the compiler's cache is per code object
    return wraps(function)(call)
