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
    edges, reverse = graph["user", "interacts", "item"], graph["item", "rev_interacts", "user"]
    edges.edge_index, reverse.edge_index = dataset.edges["train"].clone(), dataset.edges["train"].flip(0)
    edges.validation_edge_index = dataset.edges["validation"].clone()
    edges.test_edge_index = dataset.edges["test"].clone()
    if dataset.weights:
        edges.edge_weight = dataset.weights["train"].float()
    return graph


def hetero_frames(graph: Any, edge_type: EdgeType | None) -> list[pl.DataFrame | None]:
    """Return the log and, where the graph has them, its validation and test edges."""
    if edge_type is None:
        forward = [kind for kind in graph.edge_types if not kind[1].startswith("rev_")]
        require(len(forward) == 1, f"Say which edge_type leads from users to items. The graph has {forward}.")
        edge_type = forward[0]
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
