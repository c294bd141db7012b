"""What all plugin kinds share."""

import pkgutil
from abc import ABC
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any, ClassVar, TypeVar, cast

from torch import nn

from lightrec.data.graph import Graph
from lightrec.plugin.settings import RecordsSettings

T = TypeVar("T")


@dataclass(frozen=True)
class Progress:
    """How far training has come. It is derived from the step count, so it survives a checkpoint.

    Attributes:
        step: Optimiser steps taken so far.
        steps_per_epoch: Optimiser steps in the current epoch.
        extra_steps: How many more steps the earlier epochs took than they would have at that length.
    """

    step: int
    steps_per_epoch: int
    extra_steps: int = 0

    @property
    def epochs(self) -> float:
        """Epochs done so far, with the fraction of the current one."""
        return (self.step - self.extra_steps) / self.steps_per_epoch


class Plugin(RecordsSettings, nn.Module, ABC):
    """A part of a recommender. Its constructor takes settings only; data arrives through `setup`.

    The hooks reach every plugin, also one that is a setting of another, inner ones first.

    Attributes:
        has_own_parts: Whether the plugin looks after those within it, which the hooks then pass over.
        training_settings: The settings that only training reads. A run that is opened to serve has None for them.
    """

    kind: ClassVar[str]
    has_own_parts: ClassVar[bool] = False
    training_settings: ClassVar[tuple[str, ...]] = ()
    graph: Graph

    def __init__(self) -> None:
        super().__init__()

    if not TYPE_CHECKING:

        def __getattr__(self, name: str) -> Any:
            # Python lands here after an AttributeError inside a property, and torch would call the property missing.
            if isinstance(descriptor := getattr(type(self), name, None), property | cached_property):
                return descriptor.__get__(self)
            return super().__getattr__(name)

    def setup(self, graph: Graph) -> None:
        """Receive the training graph. Calling this again must keep what has been learnt."""
        self.graph = graph

    def connect(self, parts: Any) -> None:
        """Meet the other `Parts`, once all are set up. Raise `LightrecError` to refuse a pairing."""

    def observe(self, epochs: Sequence[Mapping[str, float]]) -> None:
        """Receive each earlier epoch's `train/*`, `validation/*` and plugins' own values, before `start_epoch`.

        Derive all that you adapt from these alone. They are the same in every process and after a resume, and a
        refit gets those of the first fit, validation included, so the schedule then repeats.
        """

    def start_epoch(self, progress: Progress) -> None:
        """Prepare for a training epoch."""

    def is_settled(self, progress: Progress) -> bool:
        """Say whether any schedule of this plugin has run its course. Early stopping waits for that."""
        return True

    def report(self, progress: Progress) -> dict[str, float]:
        """Return numbers to log at the end of each training epoch."""
        return {}


class Default(dict[str, Any]):
    """The default of a setting that is itself a plugin: `pool: Sampler = Default.of(Uniform, count=16)`.

    The parser reads it as a config, so flags can change its settings; and no two owners share one instance.
    """

    plugin: type[Plugin] | None = None

    @classmethod
    def of(cls, plugin: type[Plugin], **settings: Any) -> Any:
        """Describe a plugin by its class and settings."""
        default = cls.named(f"{plugin.__module__}.{plugin.__name__}", **settings)
        default.plugin = plugin
        return default

    @classmethod
    def named(cls, class_path: str, **settings: Any) -> Any:
        """Describe a plugin by its class path and settings, as a config does. It is imported only when it is built."""
        return cls(class_path=class_path, init_args=settings)

    @staticmethod
    def build(setting: T) -> T:
        """Return the plugin that was given, or else a new one as the default describes it."""
        if not isinstance(setting, Default):
            return setting
        return cast(T, (setting.plugin or pkgutil.resolve_name(setting["class_path"]))(**setting["init_args"]))


def plugins_in(module: nn.Module) -> Iterator[Plugin]:
    """Yield every plugin in a module that the hooks reach, itself included, inner ones first."""
    plugins = [inner for inner in module.modules() if isinstance(inner, Plugin)]
    passed_over = {inner for of in plugins if of.has_own_parts for child in of.children() for inner in child.modules()}
    return (plugin for plugin in reversed(plugins) if plugin not in passed_over)
