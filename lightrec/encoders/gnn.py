import copy
import inspect
import warnings
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from lightrec.data.graph import Graph
from lightrec.embeddings import Combination, Embeddings, combine
from lightrec.encoders.base import TableEncoder
from lightrec.errors import LightrecError, require, suggest
from lightrec.ops import SparseMatrix


class GNN(TableEncoder):
    """A stack of any PyG convolution that needs only vectors and edges."""

    def __init__(
        self,
        conv: str = "SAGEConv",
        conv_args: dict[str, Any] | None = None,
        dim: int = 64,
        layers: int = 2,
        relu: bool = True,
        dropout: float = 0.0,
        combination: Combination = "mean",
        init_std: float | None = 0.1,
        types: bool = False,
    ) -> None:
        """
        Args:
            conv: A class in torch_geometric.nn.conv, such as SAGEConv, GATConv or GCNConv.
            conv_args: Its other arguments, such as {heads: 2, concat: false}. The sizes are filled in.
            dim: The size of the table's vectors, and each convolution's out_channels.
            layers: The number of convolutions.
            relu: Whether a ReLU comes between them.
            dropout: The share dropped between them in training.
            combination: How the table and the layers' outputs make the final vector: mean, concat or last.
            init_std: The spread of the table's initial normal values, or null for Xavier's uniform ones.
            types: Whether each auxiliary type of event has convolutions of its own, whose outputs are averaged.
        """
        super().__init__(dim, init_std)
        require(layers > 0, f"layers must be 1 or more, not {layers}.")
        require(0 <= dropout < 1, f"dropout must be from 0 to below 1, not {dropout}.")
        self.relu, self.dropout, self.combination, self.types = relu, dropout, combination, types
        self.convolutions, self.of_other_types = nn.ModuleList(), nn.ModuleList()
        width = dim
        for _ in range(layers):
            convolution, width = _convolution(conv, conv_args or {}, width, dim)
            self.convolutions.append(convolution)
            require(
                width == dim or combination != "mean",
                f"{conv} gives {width} columns, not {dim}, so its layers have no mean. Use concat or last.",
            )

    def setup(self, graph: Graph) -> None:
        super().setup(graph)
        require(
            not self.types or graph.types.auxiliary, "types needs a log with several types of event, such as views."
        )
        graphs = [graph, *map(graph.of_type, graph.types.auxiliary if self.types else ())]
        self.edges = nn.ModuleList(_Edges(of.normalized_adjacency()) for of in graphs)
        while len(self.of_other_types) < len(graphs) - 1:
            self.of_other_types.append(copy.deepcopy(self.convolutions))

    def forward(self) -> Embeddings:
        layers: list[Tensor] = [self.table]
        stacks: list[Any] = [self.convolutions, *self.of_other_types]
        for by_type in zip(*stacks, strict=True):
            vectors = layers[-1]
            if len(layers) > 1:
                vectors = F.dropout(vectors.relu() if self.relu else vectors, self.dropout, self.training)
            with torch.autocast(vectors.device.type, enabled=False):  # sparse products need full precision
                outputs = [layer(vectors, edges(layer)) for layer, edges in zip(by_type, self.edges, strict=True)]
            layers.append(combine(outputs, "mean") if self.types else outputs[0])
        return Embeddings.from_layers(layers, self.graph.num_users, combination=self.combination)


class _Edges(nn.Module):
    """One graph's edges, in the form that suits a convolution."""

    def __init__(self, adjacency: SparseMatrix) -> None:
        super().__init__()
        self.adjacency = adjacency
        self.register_buffer("edge_index", adjacency.entries().flip(0), persistent=False)

    def forward(self, convolution: nn.Module) -> Tensor:
        """Return a sparse matrix for a layer that can multiply by one, which is several times faster."""
        matrix = self.adjacency
        has_kernel = matrix.values.is_cpu or convolution.aggr in ("sum", "add", "mean")
        if not (convolution.fuse and has_kernel and type(convolution).__name__ in _TAKE_A_MATRIX):
            return self.get_buffer("edge_index")
        with warnings.catch_warnings(action="ignore"):  # torch calls CSR tensors a beta
            ones = torch.ones_like(matrix.values)
            return torch.sparse_csr_tensor(matrix.offsets.long(), matrix.columns.long(), ones, matrix.shape)


# Other layers offer the fused product too, but then need torch-sparse or treat self-loops differently.
_TAKE_A_MATRIX = ("SAGEConv", "GraphConv", "GINConv", "LGConv")


def _convolution(name: str, arguments: dict[str, Any], width: int, dim: int) -> tuple[nn.Module, int]:
    """The layer, and the width of its output."""
    from torch_geometric.nn import conv  # slow to import

    known = {name: getattr(conv, name) for name in conv.classes if name != "MessagePassing"}
    require(name in known, f"PyG has no convolution named {name!r}. {suggest(name, known)}")
    parameters = inspect.signature(known[name].__init__).parameters
    sizes: dict[str, Any] = {"in_channels": width, "out_channels": dim, "channels": width}
    if "nn" in parameters:
        sizes["nn"] = nn.Sequential(nn.Linear(width, dim), nn.ReLU(), nn.Linear(dim, dim))
    try:
        layer = known[name](**{key: value for key, value in sizes.items() if key in parameters}, **arguments)
        require(not getattr(layer, "cached", False), f"{name} must not be cached: its input is being learnt.")
        with torch.no_grad():
            output = layer.eval()(torch.ones(2, width), torch.tensor([[0, 1], [1, 0]]))
    except LightrecError:
        raise
    except Exception as error:  # PyG's layers fail in many ways
        raise LightrecError(f"{name} does not work with only vectors, edges and these conv_args: {error}") from error
    return layer.train(), output.shape[1]
