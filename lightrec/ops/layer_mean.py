"""LightGCN's mean of layers, with no list of layers and nothing saved for the backward pass."""

from torch import Tensor, nn

from lightrec.ops.propagation import linear
from lightrec.ops.sparse import SparseMatrix

_HALF_RANGE = 2**15
_MOST_ENTRIES_TO_COPY = 2**23


class LayerMean(nn.Module):
    """The mean of x, Ax, ..., A^layers x for vectors x (n, d), with gradients.

    Attributes:
        transpose: The same mean for the transpose of A, which must be set unless A is symmetric.
    """

    def __init__(self, matrix: SparseMatrix, layers: int, float16: bool = False) -> None:
        """With `float16`, products are in half precision. A, like a normalised graph, must then lengthen no vector."""
        super().__init__()
        self.matrix, self.layers, self.float16 = matrix.in_float16() if float16 else matrix, layers, float16
        self.transpose: LayerMean | None = None

    def forward(self, vectors: Tensor) -> Tensor:
        if self.layers == 0:
            return vectors
        mean, transpose = (of._mean_in_float16 if self.float16 else of._mean for of in (self, self.transpose or self))
        return linear(vectors, mean, transpose)

    def _mean(self, vectors: Tensor) -> Tensor:
        mean = vectors
        for terms in range(2, self.layers + 2):
            mean = self.matrix.multiply(mean).lerp_(vectors, 1 / terms)
        return mean

    def _mean_in_float16(self, vectors: Tensor) -> Tensor:
        # As large as is safe from overflow, lerp's differences included, since small gradients would underflow.
        scale = _HALF_RANGE / 2 / vectors.flatten().dot(vectors.flatten()).sqrt().clamp(min=1e-20)
        return self._mean((vectors * scale).half()).to(vectors.dtype).div_(scale)


class OrderedLayerMean(LayerMean):
    """The same mean, worked out on the nodes in an order that suits the cache.

    1 + A + ... + A^(2k-1) is (1 + A^2 + ... + A^(2k-2)) (1 + A). The product with 1 + A also reorders and scales, so
    that most other passes over the table are saved. That takes one more copy of A, which a large graph does without.
    """

    order: Tensor
    places: Tensor

    def __init__(self, matrix: SparseMatrix, layers: int, order: Tensor, float16: bool = False) -> None:
        places, rows = order.argsort(), matrix.take_rows(order)
        columns = places.to(rows.columns.dtype).index_select(0, rows.columns)
        super().__init__(SparseMatrix(rows.offsets, columns, rows.values, len(order)), layers, float16)
        self.first = rows.with_one_more(order, len(order)) if len(columns) <= _MOST_ENTRIES_TO_COPY else None
        if self.first:
            self.first.values = self.first.values.div_(layers + 1).to(self.matrix.values.dtype)
        self.register_buffer("order", order, persistent=False)
        self.register_buffer("places", places, persistent=False)

    def _mean(self, vectors: Tensor) -> Tensor:
        if self.first is None:
            return super()._mean(vectors.index_select(0, self.order)).index_select(0, self.places)
        total = start = self.first.multiply(vectors)
        for _ in range((self.layers - 1) // 2):
            total = self.matrix.multiply(self.matrix.multiply(total)).add_(start)
        if self.layers % 2:
            return total.index_select(0, self.places)
        return self.matrix.multiply(total).index_select(0, self.places).add_(vectors, alpha=1 / (self.layers + 1))
