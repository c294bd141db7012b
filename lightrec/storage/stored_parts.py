"""A checkpoint's parts, of which only those that rank are built at once."""

from functools import cached_property
from typing import Any, Self

from torch import nn

from lightrec.data.graph import Graph
from lightrec.parts import Parts
from lightrec.plugin import registry
from lightrec.plugin.base import plugins_in

_RANKING = ("encoder", "scorer", "ranking_scorer", "feature_encoder")


class StoredParts(Parts):
    """The loss and the sampler may come from packages that a server lacks. They are built only if a part asks."""

    __slots__ = ("_described", "_graph", "_weights")  # apart from `vars`, which are the parts
    _described: dict[str, Any]
    _graph: Graph
    _weights: dict[str, Any]

    @classmethod
    def restore(cls, described: dict[str, Any], weights: dict[str, Any], graph: Graph) -> Self:
        parts = cls.__new__(cls)
        for name, value in {"_described": described, "_graph": graph, "_weights": weights}.items():
            object.__setattr__(parts, name, value)
        parts._build(*_RANKING)
        return parts

    @cached_property
    def loss(self) -> Any:
        return self._build("loss")["loss"]

    @cached_property
    def sampler(self) -> Any:
        return self._build("sampler")["sampler"]

    def _build(self, *names: str) -> dict[str, Any]:
        built = {name: registry.rebuild(self._described.get(name)) for name in names}
        vars(self).update(built)  # before they connect, and may ask for each other
        modules = nn.ModuleDict({name: part for name, part in built.items() if part is not None})
        for plugin in plugins_in(modules):
            plugin.setup(self._graph)
        for plugin in plugins_in(modules):
            plugin.connect(self)
        modules.eval().load_state_dict({key: of for key, of in self._weights.items() if key.split(".")[0] in modules})
        return built
