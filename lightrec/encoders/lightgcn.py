from collections.abc import Iterator

from torch import Tensor

from lightrec.data import Graph
from lightrec.embeddings import Embeddings
from lightrec.encoders.base import TableEncoder
from lightrec.errors import require
from lightrec.ops import propagate
from lightrec.ops.propagation import layer_mean


class LightGCN(TableEncoder):
    """The mean of a table and its repeated smoothings over the graph (He et al., 2020)."""

    def __init__(self, dim: int = 64, layers: int = 3, init_std: float | None = 0.1, float16: bool = False) -> None:
        """
        Args:
            dim: The size of each vector.
            layers: How many times the table is smoothed.
            init_std: The spread of the initial normal values, or null for Xavier's uniform ones.
            float16: Smooth in half precision while training, which is faster. Ranking stays in float32.
        """
        super().__init__(dim, init_std)
        require(layers >= 0, f"layers must be 0 or more, not {layers}.")
        self.layers, self.float16 = layers, float16

    def setup(self, graph: Graph) -> None:
        super().setup(graph)
        self.adjacency = graph.normalized_adjacency()
        self.training_adjacency = self.adjacency.in_float16() if self.float16 else self.adjacency

    def forward(self) -> Embeddings:
        vectors = layer_mean(self.training_adjacency if self.training else self.adjacency, self.table, self.layers)
        return Embeddings(vectors, self.graph.num_users, initial=self.table, layers=self._each_layer())

    def _each_layer(self) -> Iterator[Tensor]:
        vectors: Tensor = self.table
        yield vectors
        for _ in range(self.layers):
            yield (vectors := propagate(self.adjacency, vectors))
