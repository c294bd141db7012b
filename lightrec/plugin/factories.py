"""Optimisers and schedulers as settings: a class, or a `functools.partial` of one, as the parser makes them."""

from functools import partial
from typing import Any, Literal

from torch.optim import Optimizer
from torch.optim.lr_scheduler import LRScheduler

ShortName = Literal["adam", "adamw", "adagrad", "sgd"]
Schedule = Literal["constant", "linear", "cosine"]


def class_of(factory: Any) -> type | None:
    """Return the optimiser or scheduler class that a factory builds, if that can be told without calling it."""
    candidates: Any = (factory.func, *factory.args) if isinstance(factory, partial) else (factory,)
    return next(filter(is_factory_class, candidates), None)


def is_factory_class(value: Any) -> bool:
    return isinstance(value, type) and issubclass(value, Optimizer | LRScheduler)


def without_keywords(factory: Any, *names: str) -> Any:
    if not isinstance(factory, partial):
        return factory
    return partial(factory.func, *factory.args, **{key: of for key, of in factory.keywords.items() if key not in names})


def keywords_of(factory: Any) -> dict[str, Any]:
    return factory.keywords if isinstance(factory, partial) else {}
