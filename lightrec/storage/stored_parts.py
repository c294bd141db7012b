"""A checkpoint's parts, of which only those that rank are built at once."""

from functools import cached_property
from typing import Any

from lightrec.data.graph import Graph
from lightrec.parts import Parts
from lightrec.plugin import registry
from lightrec.plugin.base import plugins_in

_RANKING = ("encoder", "scorer", "ranking_scorer")


class StoredParts(Parts):
    """The loss and the sampler may come from packages that a server lacks. They are built only if a part asks."""

    __slots__ = ("_described",)  # apart from `vars`, which are the parts
    _described: dict[str, Any]

    def __init__(self, described: dict[str, Any]) -> None:
        object.__setattr__(self, "_described", described)
        vars(self).update({name: registry.rebuild(described[name]) for name in _RANKING})

    @cached_property
    def loss(self) -> Any:
        return self._built("loss")

    @cached_property
    def sampler(self) -> Any:
        return self._built("sampler")

    def setup(self, graph: Graph) -> None:
        """Training has checked that they work together."""
        plugins = self.plugins()
        for plugin in plugins:
            plugin.setup(graph)
        for plugin in plugins:
            plugin.connect(self)

    def _built(self, name: str) -> Any:
        part = vars(self)[name] = registry.rebuild(self._described[name])  # before it connects, and may ask again
        if part is not None:
            for plugin in plugins_in(part):
                plugin.setup(self.encoder.graph)
            for plugin in plugins_in(part):
                plugin.connect(self)
        return part
