"""To and from PyG's `HeteroData`. See docs/data.md for the attributes."""

from typing import Any

import polars as pl
from torch import Tensor

from lightrec.data.dataset import Dataset
from lightrec.errors import require

EdgeType = tuple[str, str, str]


def to_hetero_data(dataset: Dataset) -> Any:
    from torch_geometric.data import HeteroData  # slow to import

    graph = HeteroData()
    for side, ids in (("user", dataset.users), ("item", dataset.items)):
        graph[side].num_nodes, graph[side].ids = len(ids), ids.to_list()
    types = dataset.types
    for name in (*types.auxiliary, *types.targets, *types.negative) or ["interacts"]:
        index = (dataset.graph.of_type(name).edges if types else dataset.edges["train"]).cpu()
        graph["user", name, "item"].edge_index, graph["item", f"rev_{name}", "user"].edge_index = (
            index.clone(),
            index.flip(0),
        )
    edges = graph["user", types.targets[0] if types else "interacts", "item"]
    edges.validation_edge_index = dataset.edges["validation"].clone()
    edges.test_edge_index = dataset.edges["test"].clone()
    if dataset.weights and len(types.targets) <= 1:
        edges.edge_weight = dataset.weights["train"].float()
    return graph


def hetero_frames(graph: Any, edge_type: EdgeType | None) -> list[Any]:
    """Return the log, by type if there are several, and where the graph has them, its validation and test edges."""
    if edge_type is not None:
        return _frames(graph, edge_type)
    forward = [kind for kind in graph.edge_types if not kind[1].startswith("rev_")]
    require(
        len({(source, target) for source, _, target in forward}) == 1,
        f"Say which edge_type leads from users to items. The graph has {forward}.",
    )
    if len(forward) == 1:
        return _frames(graph, forward[0])
    by_type = {kind[1]: _frames(graph, kind) for kind in forward if graph[kind].edge_index.numel()}
    parts = [{name: of[part] for name, of in by_type.items() if of[part] is not None} for part in range(3)]
    return [part or None for part in parts]


def _frames(graph: Any, edge_type: EdgeType) -> list[pl.DataFrame | None]:
    require(edge_type in graph.edge_types, f"The graph has no edge type {edge_type}, only {graph.edge_types}.")
    store, sides = graph[edge_type], {"user": graph[edge_type[0]], "item": graph[edge_type[2]]}

    def frame(index: Tensor) -> pl.DataFrame:
        return pl.DataFrame(
            {
                role: pl.Series(nodes.ids).gather(rows) if "ids" in nodes else rows
                for (role, nodes), rows in zip(sides.items(), index.cpu().numpy(), strict=True)
            }
        )

    extras = [pl.Series(name, store[name].cpu().numpy()) for name in ("time", "edge_weight") if name in store]
    # Held-out edges carry no times or weights, but the settings may name the log's columns for them too.
    fillers = [pl.lit(column.max()).alias(column.name) for column in extras]
    held_out = [store.get(f"{part}_edge_index") for part in ("validation", "test")]
    given = [None if index is None or not index.numel() else frame(index).with_columns(fillers) for index in held_out]
    return [frame(store.edge_index).with_columns(extras), *given]
