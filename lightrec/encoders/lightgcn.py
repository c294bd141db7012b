from collections.abc import Iterator
from functools import cached_property

import torch
from torch import Tensor

from lightrec.data.graph import Graph
from lightrec.embeddings import Embeddings
from lightrec.encoders.base import TableEncoder
from lightrec.errors import require
from lightrec.ops import SparseMatrix, propagate
from lightrec.ops.components import without_small_components
from lightrec.ops.elementwise import unit
from lightrec.ops.layer_mean import LayerMean, OrderedLayerMean
from lightrec.ops.locality import local_order
from lightrec.ops.svd import truncated_svd
from lightrec.plugin import Progress
from lightrec.plugin.initialisation import are_weights_kept
from lightrec.support.progress import stage


class LightGCN(TableEncoder):
    """The mean of a table and its propagations over the graph, layer by layer (He et al., 2020)."""

    keeps_columns_apart = True

    def __init__(
        self,
        dim: int = 64,
        layers: int = 3,
        init_std: float | None = 0.1,
        float16: bool = False,
        neighbours: int | None = None,
        types: bool | dict[str, float] = False,
        spectral_std: float = 0.0,
    ) -> None:
        """
        Args:
            dim: The size of each vector.
            layers: The number of propagation layers.
            init_std: The spread of the initial normal values, or null for Xavier's uniform ones.
            float16: Propagate in half precision while training, which is faster. Ranking stays in float32.
            neighbours: Train on a sample of the graph, drawn each epoch, in which each node reads at most so many
                neighbours. Ranking uses the whole graph. Null trains on the whole graph too.
            types: Propagate over the mean of the types' graphs, or their sum by weights such as {view: 6, cart: 3}.
            spectral_std: The spread of the graph's leading singular vectors, which are added to the initial values.
                Training then needs fewer epochs.
        """
        super().__init__(dim, init_std)
        require(layers >= 0, f"layers must be 0 or more, not {layers}.")
        require(neighbours is None or neighbours > 0, f"neighbours must be 1 or more, not {neighbours}.")
        require(spectral_std >= 0, f"spectral_std must be 0 or more, not {spectral_std}.")
        self.layers, self.float16, self.neighbours, self.types = layers, float16, neighbours, types
        self.spectral_std = spectral_std

    def setup(self, graph: Graph) -> None:
        earlier = getattr(self, "table", None)
        super().setup(graph)
        if self.spectral_std and self.table is not earlier and are_weights_kept():
            self._add_singular_vectors()
        weights = self.types if isinstance(self.types, dict) else None
        self.adjacency = graph.typed_adjacency(weights) if self.types else graph.normalized_adjacency()
        self.whole = LayerMean(self.adjacency, self.layers)
        self.in_training: LayerMean | None = None  # made on demand, since a run that only serves has no use for it
        self.sampled: SparseMatrix | None = None
        vars(self).pop("_order", None)

    def start_epoch(self, progress: Progress) -> None:
        if self.neighbours:
            self.sampled = self.adjacency.sample_rows(self.neighbours).to(self.table.dtype)
            self.in_training = self._layer_mean(self.sampled)
            self.in_training.transpose = self._layer_mean(self.sampled.transposed())

    def forward(self) -> Embeddings:
        layer_mean, matrix = self.whole, self.adjacency
        if self.training:
            layer_mean = self.in_training = self.in_training or self._layer_mean(self.adjacency)
            matrix = self.sampled or matrix
        layers = self._each_layer(matrix)
        return Embeddings(layer_mean(self.table), self.graph.num_users, initial=self.table, layers=layers)

    @torch.no_grad()
    @stage("Finding the singular vectors")
    def _add_singular_vectors(self) -> None:
        matrix = without_small_components(self.graph.normalized_matrix())
        values, of_items = truncated_svd(matrix, self.dim, tolerance=1e-2)
        directions = unit(torch.cat([matrix.multiply(of_items).div_(values), of_items]))
        self.table[:, : len(values)].add_(directions, alpha=self.spectral_std * len(values) ** 0.5)

    @cached_property
    def _order(self) -> Tensor | None:
        return local_order(self.adjacency)

    def _layer_mean(self, matrix: SparseMatrix) -> LayerMean:
        matrix = matrix.to(self.table.dtype)  # one made during a fit has missed the Trainer's cast
        if self._order is None:
            return LayerMean(matrix, self.layers, self.float16)
        return OrderedLayerMean(matrix, self.layers, self._order, self.float16)

    def _each_layer(self, matrix: SparseMatrix) -> Iterator[Tensor]:
        vectors: Tensor = self.table
        yield vectors
        for _ in range(self.layers):
            yield (vectors := propagate(matrix, vectors))
