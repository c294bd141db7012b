from typing import Literal

import torch
from torch import Tensor, nn

from lightrec.data.graph import Graph
from lightrec.embeddings import combine, take
from lightrec.encoders.lightgcn import LightGCN
from lightrec.errors import require
from lightrec.ops import SparseMatrix, propagate
from lightrec.ops.elementwise import unit
from lightrec.ops.softmax import grouped_contrast, mean_log_sum_exp
from lightrec.plugin import Progress
from lightrec.step import Step


class SGL(LightGCN):
    """LightGCN, plus a contrast between its outputs on two augmented graphs (Wu et al., 2021)."""

    def __init__(
        self,
        dim: int = 64,
        layers: int = 3,
        augmentation: Literal["edge_drop", "node_drop", "random_walk"] = "edge_drop",
        drop: float = 0.1,
        temperature: float = 0.2,
        weight: float = 0.1,
        anchors: int | None = 2048,
        init_std: float | None = None,
        float16: bool = False,
        group_size: int | None = None,
    ) -> None:
        """
        Args:
            dim: The size of each vector.
            layers: The number of propagation layers.
            augmentation: How the graphs are augmented, once per epoch. random_walk drops other edges in each layer.
            drop: The share of edges, or of users and of items, that is dropped.
            temperature: Cosines are divided by this.
            weight: The weight of the contrast.
            anchors: The most rows of a batch to contrast, or null for all. Each is compared with every node.
            init_std: The spread of the initial normal values, or null for Xavier's uniform ones.
            float16: Propagate in half precision while training, which is faster. It spares random_walk's graphs.
            group_size: In place of anchors, contrast every row, but only with a random group of so many nodes.
        """
        super().__init__(dim, layers, init_std, float16)
        require(0 <= drop < 1, f"drop must be from 0 to below 1, not {drop}.")
        require(temperature > 0 and weight >= 0, "temperature must be above 0, and weight 0 or more.")
        require(anchors is None or anchors > 0, f"anchors must be 1 or more, not {anchors}.")
        require(group_size is None or group_size > 1, f"group_size must be 2 or more, not {group_size}.")
        self.augmentation, self.drop, self.temperature = augmentation, drop, temperature
        self.weight, self.anchors, self.group_size = weight, anchors, group_size

    def start_epoch(self, progress: Progress) -> None:
        self.views = nn.ModuleList([self._view(), self._view()])

    def penalties(self, step: Step) -> dict[str, Tensor]:
        sizes = [self.graph.num_users, self.graph.num_items]
        first, second = (unit(view(self.table)).split(sizes) for view in self.views)
        rows = (step.users, step.positives)
        return {"contrast": self.weight * torch.stack(list(map(self._contrast, first, second, rows))).sum()}

    def _contrast(self, first: Tensor, second: Tensor, rows: Tensor) -> Tensor:
        if self.group_size:
            counts = rows.bincount(minlength=len(first))
            return grouped_contrast(first / self.temperature, second, counts, self.group_size)
        # Batches are shuffled, so their first rows estimate the whole batch's mean without bias.
        rows = rows[: self.anchors]
        anchors = take(first, rows) / self.temperature
        return mean_log_sum_exp(anchors, second) - (anchors * take(second, rows)).sum(1).mean()

    def _view(self) -> nn.Module:
        if self.augmentation == "random_walk":
            return _Walk(self._augmented() for _ in range(self.layers))
        return self._layer_mean(self._augmented())

    def _augmented(self) -> SparseMatrix:
        graph = self.graph
        if self.augmentation == "node_drop":
            kept = self._kept(graph.num_users)[graph.edges[0]] & self._kept(graph.num_items)[graph.edges[1]]
        else:
            kept = self._kept(graph.num_edges)
        return Graph(graph.edges[:, kept], graph.users, graph.items).normalized_adjacency()

    def _kept(self, count: int) -> Tensor:
        return torch.randperm(count, device=self.table.device) >= int(self.drop * count)


class _Walk(nn.ModuleList):
    """A mean of layers, with a matrix of its own for each layer."""

    def forward(self, table: Tensor) -> Tensor:
        layers = [table]
        for matrix in self:
            assert isinstance(matrix, SparseMatrix)
            layers.append(propagate(matrix, layers[-1]))
        return combine(layers, "mean")
