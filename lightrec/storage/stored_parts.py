"""A checkpoint's parts, of which only those that rank are built at once."""

from functools import cached_property
from typing import Any, Self

from torch import nn

from lightrec.data.graph import Graph
from lightrec.parts import Parts
from lightrec.plugin import registry
from lightrec.plugin.base import plugins_in
from lightrec.ranking.fallback import Fallback

_RANKING = ("encoder", "scorer", "ranking_scorer", "feature_encoder", "reranker", "signals")


class StoredParts(Parts):
    """Parts whose loss and sampler are built only if a plugin asks, since a server may lack their packages."""

    _described: dict[str, Any]
    _weights: dict[str, Any]

    @classmethod
    def restore(cls, described: dict[str, Any], weights: dict[str, Any], graph: Graph, fallback: Fallback) -> Self:
        """Build the parts that rank from their descriptions, on this graph and with these weights."""
        parts = cls.set_up(described, weights, graph, fallback)
        parts.load(weights)
        return parts

    @classmethod
    def set_up(cls, described: dict[str, Any], weights: dict[str, Any], graph: Graph, fallback: Fallback) -> Self:
        """Build the parts that rank on this graph, and leave it to `load` to give them their weights."""
        parts, built = cls.__new__(cls), registry.rebuild({name: described[name] for name in _RANKING}, to_serve=True)
        built["signals"] = nn.ModuleList(built["signals"])
        vars(parts).update(built, fallback=fallback, _described=described, _weights=dict(weights))
        for plugin in parts.plugins():
            plugin.setup(graph)
        parts.connect()
        return parts

    def load(self, weights: dict[str, Any]) -> None:
        """Give the parts these weights, and put them in evaluation mode."""
        self._weights.update(weights)
        self._load(self.modules())

    @cached_property
    def loss(self) -> Any:
        return self._build("loss")

    @cached_property
    def sampler(self) -> Any:
        return self._build("sampler")

    def _build(self, name: str) -> Any:
        part = vars(self)[name] = registry.rebuild(self._described[name])  # before it connects, and may ask for itself
        if part is not None:
            for plugin in plugins_in(part):
                plugin.setup(self.encoder.graph)
            for plugin in plugins_in(part):
                plugin.connect(self.of_trainee())
            self._load(nn.ModuleDict({name: part}))
        return part

    def _load(self, modules: nn.ModuleDict) -> None:
        modules.eval().load_state_dict({key: of for key, of in self._weights.items() if key.split(".")[0] in modules})
